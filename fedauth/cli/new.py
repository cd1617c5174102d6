"""`fedauth new`: start a Flower app project."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fedauth.cli.options import Assignments, TaskName
from fedauth.cli.terminal import changes

app = typer.Typer()


@app.command()
def new(
    folder: Annotated[
        Path, typer.Argument(metavar="NAME", help="A new folder, whose name is the app's.")
    ],
    task: TaskName = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="By default, synthetic people or digits."),
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Write a Flower app project for a task, which `flwr run` simulates or deploys."""
    from fedauth.flower.project import write_project

    write_project(folder, changes(assignments, task=task, data=data))
    typer.echo(
        f"Wrote {folder}. Its settings are in pyproject.toml. To simulate it:\n\n"
        f"  cd {shlex.quote(str(folder))}\n"
        "  source offline.sh   # so that Flower and Ray contact nobody\n"
        "  flwr run . --stream"
    )
