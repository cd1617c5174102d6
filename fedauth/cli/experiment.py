"""`fedauth experiment`: run a grid of simulations."""

from pathlib import Path
from typing import Annotated

import typer

from fedauth.cli.options import Assignments, TaskName
from fedauth.cli.terminal import changes, print_table, progress_bars

app = typer.Typer()


@app.command()
def experiment(
    file: Annotated[
        str,
        typer.Argument(
            metavar="GRID.toml", help="A file, or a grid that `fedauth examples` lists."
        ),
    ],
    task: TaskName = None,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|PATH", help="In place of the file's. May be repeated."),
    ] = None,
    assignments: Assignments = None,
    engine: Annotated[
        str | None, typer.Option(metavar="local|ray", help="Where cells run.")
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(
            min=1, max=1_024, metavar="N", help="Cells at a time. By default, one a core."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="By default, runs/GRID. Finished cells are kept."),
    ] = None,
) -> None:
    """Run a simulation for each combination of the lists in a file, and compare them."""
    from fedauth.examples import find_example

    path = find_example(file)

    from fedauth.experiments.grid import read_grid
    from fedauth.experiments.report import write_report
    from fedauth.experiments.runner import run_experiment

    grid = read_grid(path, changes(assignments, task=task, data=data or None, engine=engine))
    out = out or Path("runs", grid.name)
    with progress_bars(notes=False) as progress:
        run_experiment(grid, out, workers=workers, progress=progress)
    for table in write_report(out):
        print_table((brief := table.brief()).header, brief.rows, brief.text)
    typer.echo(f"\nRates are in percent. Report: {out / 'report.html'}")
