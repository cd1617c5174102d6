"""`fedauth examples`: list what ships with fedauth, or get a copy to edit."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def examples(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="The ones to copy into the current folder."),
    ] = None,
) -> None:
    """List the scenarios, grids and scripts that ship with fedauth, or copy some to edit."""
    from fedauth.examples import KINDS, copy_example, shipped, summary

    if names:
        for name in names:
            typer.echo(f"Wrote {copy_example(name, Path())}")
        return
    indent = " " * (max(map(len, shipped(*KINDS))) + 4)
    for kind in KINDS:
        typer.echo(f"{kind.title()}s")
        for name, path in shipped(kind).items():
            line = f"  {name}".ljust(len(indent)) + summary(path)
            typer.echo(textwrap.fill(line, 100, subsequent_indent=indent, break_on_hyphens=False))
    typer.echo(
        "\n`fedauth simulate NAME` runs a scenario, `fedauth experiment NAME` runs a grid, and\n"
        "`fedauth examples NAME` copies any of them here."
    )
