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

    if (directory / SUMMARY_FILE).exists():
        of_run.write_report(directory)
    else:
        _report_experiment(directory)
    typer.echo(f"Report: {directory / of_run.REPORT_FILE}")


def _report_experiment(directory: Path) -> None:
    """Apart, since these imports take longer than a run's whole report."""
    from fedauth.experiments.report import write_report
    from fedauth.experiments.runner import EXPERIMENT_FILE

    if not (directory / EXPERIMENT_FILE).exists():
        raise InputError(f"{directory} holds neither a finished run nor an experiment")
    write_report(directory, for_print=True)
