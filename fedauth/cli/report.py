"""`fedauth report`: draw a run or an experiment again."""

from pathlib import Path
from typing import Annotated

import typer

from fedauth.errors import InputError

app = typer.Typer()


@app.command()
def report(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A run or an experiment.")],
) -> None:
    """Redraw a report without training. An experiment also gets PDF figures and LaTeX tables."""
    from fedauth.app import report as of_run
    from fedauth.app.results import SUMMARY_FILE
    from fedauth.experiments import report as of_experiment
    from fedauth.experiments.runner import EXPERIMENT_FILE

    if (directory / EXPERIMENT_FILE).exists():
        of_experiment.write_report(directory, for_print=True)
    elif (directory / SUMMARY_FILE).exists():
        of_run.write_report(directory)
    else:
        raise InputError(f"{directory} holds neither a finished run nor an experiment")
    typer.echo(f"Report: {directory / of_run.REPORT_FILE}")
