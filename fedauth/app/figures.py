"""The charts of one run."""

import numpy as np
import polars as pl
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fedauth.app.results import Results
from fedauth.pages import BLUE, GREY, ORANGE, chart


def learning_curve(results: Results) -> Figure:
    figure, axes = chart("Round", "Equal error rate")
    final = pl.DataFrame([{**results.summary, "round": results.summary["rounds"]}])
    curve = pl.concat([results.rounds, final.select("round", "^eer.*$")], how="diagonal_relaxed")
    curve = curve.drop_nulls("eer")
    axes.plot(curve["round"], curve["eer"], "o-", color=BLUE, label="all impostors")
    axes.plot(curve["round"], curve["eer_strangers"], "s-", color=GREY, label="strangers only")
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
    return figure


def tradeoff(results: Results) -> Figure:
    figure, axes = chart("Impostors accepted", "Owners rejected")
    curve, summary = results.tradeoff, results.summary
    axes.semilogx(curve["false_accept_rate"], curve["false_reject_rate"], color=BLUE)
    chosen = max(1 - summary["tnr"], curve["false_accept_rate"][0]), 1 - summary["tpr"]
    axes.plot(*chosen, "o", color=ORANGE)
    axes.annotate("the profiles' own thresholds", chosen, (7, 3), textcoords="offset points")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def trust(results: Results, devices: pl.DataFrame) -> Figure:
    figure, axes = chart("Round", "Trust on the chain")
    for identity, colour in zip(devices["identity"], _colours(devices), strict=True):
        own = results.updates.filter(identity=identity, authentic=True)
        axes.plot(own["round"], own["trust"], color=colour, alpha=0.6, linewidth=1.2)
    axes.set_ylim(-0.03, 1.03)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _role_legend(figure, devices)
    return figure


def verdicts(results: Results, devices: pl.DataFrame) -> Figure:
    figure, axes = chart("Round", "Device")
    places, rounds = devices.select("identity").with_row_index("place"), len(results.rounds)
    shown = results.updates.filter(authentic=True).join(places, on="identity")
    grid = np.zeros((len(devices), rounds))
    grid[shown["place"], shown["round"] - 1] = np.where(shown["valid"], 1, 2)
    colours = {"absent": "#eeeeee", "paid": BLUE, "refused": ORANGE}
    extent = (0.5, rounds + 0.5, len(devices) - 0.5, -0.5)
    palette = ListedColormap(list(colours.values()))
    axes.imshow(grid, palette, vmin=0, vmax=2, extent=extent, aspect="auto", interpolation="none")
    axes.set_yticks(*_ticks(devices), fontsize=7)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, colours)
    return figure


def rewards(devices: pl.DataFrame) -> Figure:
    figure, axes = chart("Earned (ETH)", "Device")
    axes.barh(range(len(devices)), devices["earned_ether"], color=_colours(devices))
    axes.set_yticks(*_ticks(devices), fontsize=7)
    axes.set_ylim(len(devices) - 0.5, -0.5)
    _role_legend(figure, devices)
    return figure


def stages(results: Results) -> Figure:
    figure, axes = chart("Seconds")
    axes.bar_label(
        axes.barh(results.stages["stage"], results.stages["seconds"], color=GREY), fmt=" %.1f"
    )
    axes.invert_yaxis()
    return figure


def _colours(devices: pl.DataFrame) -> list[str]:
    return [ORANGE if device.get("attacker") else BLUE for device in devices.iter_rows(named=True)]


def _ticks(devices: pl.DataFrame) -> tuple[range, list[str]]:
    places = range(0, len(devices), 1 + len(devices) // 21)
    return places, [devices["identity"][place][:8] for place in places]


def _role_legend(figure: Figure, devices: pl.DataFrame) -> None:
    if ORANGE in _colours(devices):
        _legend(figure, {"honest": BLUE, "attacker": ORANGE})


def _legend(figure: Figure, colours: dict[str, str]) -> None:
    patches = [Patch(color=colour, label=label) for label, colour in colours.items()]
    figure.legend(handles=patches, loc="outside upper right", ncols=len(patches), frameon=False)
