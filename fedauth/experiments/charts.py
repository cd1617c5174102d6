"""An experiment's figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fedauth.experiments.analysis import CORE, Analysis
from fedauth.pages import BLUE, GREY, chart, plain

_HEAT_MAPS = {
    "eer": "EER",
    "eer_encoder": "Encoder EER",
    "paid_attackers": "Attacking updates paid",
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    figure: Figure


def charts(analysis: Analysis) -> list[Chart]:
    """Return the figures that the experiment has enough cells for."""
    found = [*_curves(analysis), *_heat_maps(analysis), *_spreads(analysis)]
    for each in found:
        each.figure.suptitle(plain(each.title), fontsize=10)
    return found


def _curves(analysis: Analysis) -> Iterator[Chart]:
    lines = analysis.axes_but("data", "attack", "attackers")
    for (data, attack), panel in analysis.curves.group_by("data", "attack", maintain_order=True):
        figure, axes = chart("Devices that attack", "Equal error rate", size=(6.4, 3.4))
        axes.set_prop_cycle(color=colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)]))
        for values, curve in panel.sort("attackers", maintain_order=True).group_by(
            lines, maintain_order=True
        ):
            x, y, margin = curve["attackers"], curve["eer"], curve["interval"].fill_null(0)
            [line] = axes.plot(x, y, "o-", markersize=4, label=plain(_describe(lines, values)))
            axes.fill_between(x, y - margin, y + margin, color=line.get_color(), alpha=0.12)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside right center", frameon=False, fontsize=8)
        caption = (
            "The same owners at every point. Bands: 95% interval of the change from the first."
        )
        yield Chart(f"{attack} on {data}", caption, figure)


def _heat_maps(analysis: Analysis) -> Iterator[Chart]:
    world = analysis.axes_but("attack", "defense")
    attacked = analysis.table.filter(pl.col("attackers") > 0)
    for values, cells in attacked.group_by(world, maintain_order=True):
        # The oracle removes the attackers, so one attack's run of it fills its whole column.
        panel, oracle = cells.remove(defense="oracle"), cells.filter(defense="oracle").head(1)
        repeated = panel.select("attack").unique().join(oracle.drop("attack"), how="cross")
        panel = pl.concat([panel, repeated], how="diagonal")
        for rate, name in _HEAT_MAPS.items():
            if panel[rate].count() > 1 and panel["attack"].n_unique() > 1:
                grid = panel.pivot("defense", index="attack", values=rate)
                caption = "In percent, as means over seeds. Blank: not run, or not applicable."
                yield Chart(f"{name}: {_describe(world, values)}", caption, _heat_map(grid))


def _heat_map(grid: pl.DataFrame) -> Figure:
    values = 100 * grid.drop("attack").to_numpy()
    figure, axes = chart(size=(3.2 + 0.55 * values.shape[1], 1.8 + 0.3 * len(values)))
    scale = PowerNorm(0.5, 0, max(np.nanmax(values), 1e-9))
    axes.imshow(values, "OrRd", scale, aspect="auto", interpolation="none")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            colour = "white" if scale(value) > 0.7 else "black"
            axes.text(column, row, f"{value:.1f}", ha="center", va="center", color=colour, size=8)
    defenses = map(plain, grid.columns[1:])
    axes.set_xticks(range(values.shape[1]), defenses, rotation=35, ha="right", fontsize=8)
    axes.set_yticks(range(len(values)), map(plain, grid["attack"]), fontsize=8)
    axes.spines[:].set_visible(False)
    return figure


def _spreads(analysis: Analysis) -> Iterator[Chart]:
    done = analysis.cells.drop_nulls("eer")
    for (data,), panel in done.group_by("data", maintain_order=True):
        names = [axis for axis in analysis.axes if panel[axis].n_unique() > 1] or ["defense"]
        rows = panel.group_by(names, maintain_order=True).agg("eer")
        labels = [
            plain(_contrast(row, rows.row(0, named=True))) for row in rows.drop("eer").to_dicts()
        ]
        size = 4.5 + 0.06 * max(map(len, labels)), 1.2 + 0.18 * len(rows)
        figure, axes = chart("Equal error rate", size=size)
        for place, rates in enumerate(rows["eer"]):
            axes.hlines(place, rates.min(), rates.max(), GREY, linewidth=1)
            axes.plot(rates, [place] * len(rates), "o", color=BLUE, markersize=3)
        axes.set_yticks(range(len(rows)), labels, fontsize=7)
        axes.set(xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        yield Chart(
            f"Spread over seeds on {data}",
            "One dot for each seed. Settings are named where they differ from the first row's.",
            figure,
        )


def _contrast(row: Mapping[str, object], first: Mapping[str, object]) -> str:
    """Name a row. Of the other settings, which can be many, give those that the first row lacks."""
    told = [axis for axis in row if axis in CORE or row[axis] != first[axis]]
    return _describe(told, [row[axis] for axis in told]) or "first row"


def _describe(axes: Sequence[str], values: Sequence[object]) -> str:
    def word(axis: str, value: object) -> str:
        if axis == "attackers":
            return f"{value:.0%} attackers"
        return str(value) if axis in {"data", "attack", "defense"} else f"{axis} = {value}"

    return ", ".join(map(word, axes, values))
