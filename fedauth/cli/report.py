"""`fedauth report`: draw a run or an experiment again."""

from pathlib import Path
from typing import Annotated

import typer

from fedauth.errors import InputError

app = typer.Typer()


@app.command()
def report(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A run or an experiment.")],
    columns: Annotated[
        str, typer.Option(metavar="NAME,NAME", help="Those of an experiment's results table.")
    ] = "",
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME=TEXT", help="Rename a column or a value in one."),
    ] = None,
) -> None:
    """Redraw a report without training. An experiment also gets PDF figures and LaTeX tables."""
    from fedauth.app import report as of_run
    from fedauth.manifest import SUMMARY_FILE

    if not (directory / SUMMARY_FILE).exists():
        _report_experiment(directory, columns, labels or [])
    elif columns or labels:
        raise InputError(f"{directory} is one run; --columns and --label are for an experiment")
    else:
        of_run.write_report(directory)
    typer.echo(f"Report: {directory / of_run.REPORT_FILE}")


def _report_experiment(directory: Path, columns: str, labels: list[str]) -> None:
    """Apart, since these imports take longer than a run's whole report."""
    from fedauth.experiments.report import write_report
    from fedauth.experiments.stored import EXPERIMENT_FILE
    from fedauth.experiments.style import Style

    if not (directory / EXPERIMENT_FILE).exists():
        raise InputError(
            f"{directory} holds neither a finished run nor an experiment: "
            f"it has no summary.json and no {EXPERIMENT_FILE}"
        )
    pairs = [label.rpartition("=") for label in labels]  # a name may hold one, as krum(clip=2) does
    if not all(name for name, _, _ in pairs):
        raise InputError("write --label as NAME=TEXT, such as --label poq=Ours")
    style = Style(
        columns=tuple(columns.replace(",", " ").split()),
        labels={name: text for name, _, text in pairs},
    )
    write_report(directory, for_print=True, style=style)
