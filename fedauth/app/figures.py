"""The charts of one run. None draws every device, so they read the same for ten or ten thousand."""

from itertools import cycle

import numpy as np
import polars as pl
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fedauth.app.overview import ATTACKERS, HONEST, by_role
from fedauth.app.results import Results
from fedauth.pages import BLUE, GREY, ORANGE, chart, plain
from fedauth.tasks.presentation import Metric

_BINS = 11
_MOST_MARKS = 30  # on a line, beyond which they would run together
_VERDICTS = {"took no part": "#f0f0f0", "paid": "#a6cee3", "refused": "#333333"}
_STAGES = {
    "read": "reading the data",
    "enrol": "enrolling the keys",
    "features": "preparing the data",
    "select": "selecting devices",
    "train": "training on the devices",
    "authenticate": "checking signatures",
    "judge": "judging the updates",
    "settle": "paying on the chain",
    "aggregate": "adding up the updates",
    "journal": "saving each round",
    "evaluate": "testing on the way",
    "test": "testing the model",
}


def learning_curve(results: Results) -> Figure:
    headline, summary = results.presentation.headline, results.summary
    shown = [
        metric
        for metric in results.presentation.curves
        if metric.rate == headline.rate and summary.get(metric.key) is not None
    ]
    figure, axes = chart("Round", plain(headline.title) if len(shown) == 1 else "")
    for metric, (colour, mark) in zip(shown, cycle([(BLUE, "o"), (GREY, "s"), (ORANGE, "^")])):
        rounds, values = zip(*results.curve(metric.key), strict=True)
        axes.plot(rounds, values, color=colour, marker=mark, label=plain(metric.label))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if headline.rate:
        axes.set_ylim(0, min(1.02, 1.05 * axes.get_ylim()[1]))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    if len(shown) > 1:
        _legend(figure)
    return figure


def paid_by_round(updates: pl.DataFrame) -> Figure:
    figure, axes = chart("Round", "Updates paid")
    labels = {HONEST: "honest updates", ATTACKERS: "attacking updates"}
    for role, own in by_role(updates):
        rounds, shares = own.group_by("round").agg(pl.mean("valid")).sort("round")
        mark = "o" if len(rounds) <= _MOST_MARKS else ""
        axes.plot(rounds, shares, color=_colour(role), marker=mark, label=labels.get(role, role))
    axes.set_ylim(-0.03, 1.03)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    if len(axes.lines) > 1:
        _legend(figure)
    return figure


def distribution(devices: pl.DataFrame, metric: Metric) -> Figure:
    """Draw a histogram for each role. Bars carry their counts, so that one device shows."""
    figure, axes = chart(plain(metric.title), "Devices")
    values, roles = devices[metric.key].to_numpy(), by_role(devices)
    centres, step = np.linspace(values.min(), values.max(), _BINS, retstep=True)
    edges, width = [*(centres - step / 2), centres[-1] + step / 2], step / len(roles)
    for place, (role, own) in enumerate(roles):
        counts = np.histogram(own[metric.key], edges)[0]
        shift = (place - (len(roles) - 1) / 2) * width
        bars = axes.bar(centres + shift, counts, 0.9 * width, color=_colour(role), label=role)
        axes.bar_label(bars, [f"{count:,}" if count else "" for count in counts], fontsize=8)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if metric.rate:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    if len(roles) > 1:
        _legend(figure)
    return figure


def verdicts(updates: pl.DataFrame, devices: pl.DataFrame, rounds: int) -> Figure:
    """Draw a row for each of a few devices, and a column for each round."""
    figure, axes = chart("Round", size=(10.4, 1.1 + 0.2 * len(devices)))
    places = devices.select("identity").with_row_index("place")
    shown = updates.filter(authentic=True).join(places, on="identity")
    grid = np.zeros((len(devices), rounds))
    grid[shown["place"], shown["round"] - 1] = np.where(shown["valid"], 1, 2)
    extent = (0.5, rounds + 0.5, len(devices) - 0.5, -0.5)
    palette = ListedColormap([*_VERDICTS.values()])
    axes.imshow(grid, palette, vmin=0, vmax=2, extent=extent, aspect="auto", interpolation="none")
    axes.hlines(np.arange(1, len(devices)) - 0.5, *extent[:2], "white", linewidth=2)
    names = [plain(identity[:8]) for identity in devices["identity"]]
    axes.set_yticks(range(len(devices)), names, family="monospace", fontsize=8)
    for label, role in zip(axes.get_yticklabels(), devices["role"], strict=True):
        label.set_color(_colour(role))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, [Patch(color=colour, label=label) for label, colour in _VERDICTS.items()])
    return figure


def stages(results: Results) -> Figure:
    figure, axes = chart("Seconds")
    names, seconds = results.stages.select("stage", "seconds").sort("seconds")
    bars = axes.barh([plain(_STAGES.get(name, name)) for name in names], seconds, color=GREY)
    axes.bar_label(bars, fmt=" %.1f")
    return figure


def _colour(role: str) -> str:
    return ORANGE if role == ATTACKERS else BLUE


def _legend(figure: Figure, handles: list[Patch] | None = None) -> None:
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False, fontsize=8)
