"""`report.html`: one run at a glance, drawn from the files in its directory."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from fedauth.app import figures
from fedauth.app.directory import read_settings
from fedauth.app.overview import ATTACKERS, HONEST, Overview, by_role
from fedauth.app.results import Results
from fedauth.pages import Chart, Table, write_page
from fedauth.settings import flatten
from fedauth.tasks.presentation import Metric

REPORT_FILE = "report.html"
_MOST_EXCEPTIONS = 10  # of each role
_MOST_DEVICES = 200
_SPREADS = {
    "trust": (
        "Trust at the end",
        "Trust is the share of a device's updates that were paid, by default with most weight on "
        "recent ones. The contract keeps it, and trusted devices are selected more often.",
    ),
    "earned_ether": (
        "Earnings (ETH)",
        "What the contract credited to each device. Besides the verdicts, it depends on how many "
        "rounds a device took part in, and on the reward rule.",
    ),
    "profit_ether": (
        "Profit (ETH)",
        "Each device's earnings, less lost bonds, fees and the cost of the rounds that it worked.",
    ),
}


def write_report(directory: Path) -> Path:
    """Draw a finished run's page, and return its path."""
    results = Results.read(directory)
    overview, summary = Overview(results), results.summary
    exceptions = pl.concat(
        [own.head(_MOST_EXCEPTIONS) for _, own in by_role(overview.exceptions)]
        or [overview.exceptions]
    )
    write_page(
        directory / REPORT_FILE,
        "run.html",
        title=overview.title,
        overview=overview,
        summary=summary,
        presentation=results.presentation,
        settings=flatten(read_settings(directory)),
        model_charts=[*_model_charts(overview)],
        pay_charts=[*_pay_charts(overview)],
        exception_counts={role: len(own) for role, own in by_role(overview.exceptions)},
        exceptions=_exception_table(exceptions),
        verdicts=figures.verdicts(overview.updates, exceptions, summary["rounds"])
        if len(exceptions)
        else None,
        stages=figures.stages(results),
        devices=_device_table(overview),
    )
    return directory / REPORT_FILE


def _model_charts(overview: Overview) -> Iterator[Chart]:
    results, presentation = overview.results, overview.results.presentation
    headline = presentation.headline
    if results.summary.get(headline.key) is None:
        return
    better = f"For {headline.label}, {headline.direction.lower()}."
    if len(results.curve(headline.key)) > 1:
        caption = f"The model as it trains. {better}"
        yield Chart("Learning curve", caption, figures.learning_curve(results))
    yield from presentation.charts(results.summary, results.tradeoff)
    caption = f"How many of the tested devices have each result. {better}"
    yield from _spread(overview.devices, headline, f"{headline.title} by device", caption)


def _pay_charts(overview: Overview) -> Iterator[Chart]:
    """Leave out a chart that would show one value: the table above it says as much."""
    if overview.updates["valid"].n_unique() > 1:
        caption = "The share of each round's updates that the defense accepted."
        yield Chart("Pay by round", caption, figures.paid_by_round(overview.updates))
    active = overview.devices.filter(pl.col("updates") > 0)
    for key in "trust", "profit_ether" if overview.has_expenses else "earned_ether":
        title, caption = _SPREADS[key]
        yield from _spread(active, Metric(key=key, label=title, rate=False), title, caption)


def _spread(devices: pl.DataFrame, metric: Metric, title: str, caption: str) -> Iterator[Chart]:
    if metric.key in devices:
        known = devices.filter(pl.col(metric.key).cast(float).is_finite())
        if known[metric.key].cast(float).round(9).n_unique() > 1:
            yield Chart(title, caption, figures.distribution(known, metric))


def _exception_table(exceptions: pl.DataFrame) -> Table:
    rows = [
        (
            device["identity"][:8],
            _role(device["role"]),
            f"{device['valid']} of {device['updates']}",
            f"{device['trust']:.2f}",
            f"{device['earned_ether']:.5f}",
            device["reason"] or "",
        )
        for device in exceptions.iter_rows(named=True)
    ]
    header = "Device", "Role", "Updates paid", "Trust", "Earned (ETH)", "Mostly unpaid because"
    return Table(header, rows, text={0, 1, 5})


def _device_table(overview: Overview) -> Table:
    devices = overview.devices.head(_MOST_DEVICES)
    formats = {"trust": ("Trust", ".2f"), "earned_ether": ("Earned (ETH)", ".5f")}
    if overview.has_expenses:
        formats |= {
            "forfeited_ether": ("Bond lost (ETH)", ".5f"),
            "gas": ("Own gas", ","),
            "worked": ("Rounds worked", ","),
            "profit_ether": ("Profit (ETH)", "+z.5f"),
        }
    metrics = [metric for metric in overview.results.presentation.curves if metric.key in devices]
    rows = [
        (
            device["identity"][:8],
            _role(device["role"]),
            f"{device['valid']} of {device['updates']}",
            *(format(device[key], form) for key, (_, form) in formats.items()),
            *(metric.show(device[metric.key]) for metric in metrics),
        )
        for device in devices.iter_rows(named=True)
    ]
    heads = *(head for head, _ in formats.values()), *(metric.title for metric in metrics)
    return Table(["Device", "Role", "Updates paid", *heads], rows, text={0, 1})


def _role(role: str) -> str:
    return {HONEST: "honest", ATTACKERS: "attacker"}.get(role, "unknown")
