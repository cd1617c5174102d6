"""An experiment's figures: which ones it has the cells for, and what each shows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import polars as pl

from fedauth.experiments import drawing
from fedauth.experiments.analysis import CORE, PAY, Analysis
from fedauth.experiments.drawing import Line
from fedauth.experiments.style import Style
from fedauth.pages import Chart, plain
from fedauth.tasks.presentation import Metric

_NO_ATTACK = "no attack"
_MEANS = "Means over seeds."
_BANDS = (
    "Means over seeds. With several, a band is the 95% interval of the change from a line's first "
    "point. Where devices are tested one by one, a line follows those that stay honest along it."
)
_MOST_PANELS = 12  # of learning curves, beyond which a report would be nothing else
_MOST_ROWS = 60  # of the spread over seeds


def charts(analysis: Analysis, style: Style) -> dict[str, list[Chart]]:
    """Return the figures that the experiment has enough cells for, under their headings."""
    drawer = _Drawer(analysis, style)
    found = {
        "As more devices attack": [*drawer.by_attackers()],
        "Each defense against each attack": [*drawer.by_attack_and_defense()],
        "Learning curves": [*drawer.by_round()],
        "How much is chance": [*drawer.by_seed()],
    }
    for each in chain(*found.values()):
        each.figure.suptitle(plain(each.title), fontsize=10, wrap=True)
    return {heading: drawn for heading, drawn in found.items() if drawn}


@dataclass(frozen=True)
class _Drawer:
    analysis: Analysis
    style: Style

    def by_attackers(self) -> Iterator[Chart]:
        analysis, pair = self.analysis, ["attack", "data"]
        for values, curves in analysis.curves.group_by(pair, maintain_order=True):
            place = self._name(pair, values)
            yield self._against_attackers(curves, analysis.headline, place, _BANDS)
            means = analysis.table.filter(attack=values[0], data=values[1])
            for metric in (*analysis.presentation.compared[1:], *PAY):
                if (known := means.drop_nulls(metric.key))["attackers"].n_unique() > 1:
                    yield self._against_attackers(known, metric, place, _MEANS)

    def by_attack_and_defense(self) -> Iterator[Chart]:
        table, world = self.analysis.table, self.analysis.axes_but("attack", "defense")
        for values, cells in table.remove(attackers=0).group_by(world, maintain_order=True):
            place, same = self._name(world, values), dict(zip(world, values, strict=True))
            calm = table.filter(**same | {"attackers": 0}).join(cells, "defense", "semi")
            calm = calm.unique("defense", keep="first", maintain_order=True)
            for metric in (*self.analysis.presentation.compared, *PAY):
                if (grid := self._grid(metric, cells, calm)).height > 1 or grid.width > 2:
                    yield self._heat_map(grid, metric, place)
            if (paid := cells.drop_nulls(PAY[0].key))["defense"].n_unique() > 1:
                yield self._who_was_paid(paid, place)

    def by_round(self) -> Iterator[Chart]:
        analysis, world = self.analysis, self.analysis.axes_but("defense")
        panels = analysis.learning_curves.partition_by(world, maintain_order=True)
        for panel in panels if len(panels) <= _MOST_PANELS else []:
            lines = self._lines(panel, ["defense"], "round", analysis.headline)
            figure = drawing.lines(lines, "Round", self._labelled(analysis.headline))
            place = self._name(world, panel.select(world).row(0))
            yield Chart(f"By round: {place}", f"{analysis.headline.direction}. {_MEANS}", figure)

    def by_seed(self) -> Iterator[Chart]:
        analysis, key = self.analysis, self.analysis.headline.key
        for (data,), panel in analysis.cells.drop_nulls(key).group_by("data", maintain_order=True):
            names = [axis for axis in analysis.axes if panel[axis].n_unique() > 1] or ["defense"]
            rows = panel.group_by(names, maintain_order=True).agg(key)
            if len(rows) <= _MOST_ROWS and len(rows) < len(panel):
                settings = rows.drop(key).to_dicts()
                labels = [self._contrast(row, settings[0]) for row in settings]
                yield Chart(
                    f"Spread over seeds on {self.style.label(data)}",
                    "One dot a seed. Where two rows overlap, chance may explain their difference. "
                    "Settings are named where they differ from the first row's.",
                    drawing.dots(labels, rows[key].to_list(), self._labelled(analysis.headline)),
                )

    def _against_attackers(
        self, points: pl.DataFrame, metric: Metric, place: str, caption: str
    ) -> Chart:
        apart = self.analysis.axes_but("data", "attack", "attackers")
        ordered = points.sort("attackers", maintain_order=True)
        lines = self._lines(ordered, apart, "attackers", metric)
        figure = drawing.lines(lines, "Devices that attack", self._labelled(metric), shares=True)
        if metric in PAY:  # or the step from 99% to 100% would fill the chart
            figure.axes[0].set_ylim(-0.03, 1.03)
        return Chart(f"{self._title(metric)}: {place}", f"{metric.direction}. {caption}", figure)

    def _heat_map(self, grid: pl.DataFrame, metric: Metric, place: str) -> Chart:
        rows, values = [*map(self.style.label, grid["attack"])], grid.drop("attack")
        columns = [*map(self.style.label, values.columns)]
        figure = drawing.heat_map(values.to_numpy(), rows, columns, metric)
        caption = (
            f"A row for each attack, and a column for each defense. {metric.direction}, and darker "
            f"is worse. Means over seeds{', in percent' * metric.rate}. "
            "A blank was not run, or is not applicable."
        )
        return Chart(f"{self._title(metric)}: {place}", caption, figure)

    def _who_was_paid(self, cells: pl.DataFrame, place: str) -> Chart:
        means = cells.group_by("defense", maintain_order=True).agg(pl.mean(m.key) for m in PAY)
        bars = {self.style.label(m.key, m.label): means[m.key].fill_null(0).to_list() for m in PAY}
        figure = drawing.paired_bars([*map(self.style.label, means["defense"])], bars)
        caption = "A perfect defense has 100% and 0%. Means over attacks and seeds."
        return Chart(f"Who was paid: {place}", caption, figure)

    def _grid(self, metric: Metric, cells: pl.DataFrame, calm: pl.DataFrame) -> pl.DataFrame:
        """Return a row for each attack, and a column for each defense."""
        panel, oracle = cells.remove(defense="oracle"), cells.filter(defense="oracle")
        if not metric.of_attack:  # the oracle removes the attackers, so one run fills its column
            attacks = panel.select("attack").unique(maintain_order=True)
            oracle = attacks.join(oracle.head(1).drop("attack"), how="cross")
        rows = pl.concat(
            [calm.with_columns(attack=pl.lit(_NO_ATTACK)), panel, oracle], how="diagonal"
        )
        return rows.drop_nulls(metric.key).pivot("defense", index="attack", values=metric.key)

    def _lines(self, points: pl.DataFrame, apart: Sequence[str], x: str, y: Metric) -> list[Line]:
        return [
            Line(
                self._name(apart, values),
                own[x],
                own[y.key],
                own.get_column("interval", default=None),
            )
            for values, own in points.group_by(apart, maintain_order=True)
        ]

    def _title(self, metric: Metric) -> str:
        return self.style.label(metric.key, metric.title)

    def _labelled(self, metric: Metric) -> Metric:
        return metric.model_copy(update={"label": self._title(metric)})

    def _contrast(self, row: Mapping[str, object], first: Mapping[str, object]) -> str:
        """Name a row. Of the other settings, which can be many, give those that the first lacks."""
        told = [axis for axis in row if axis in CORE or row[axis] != first[axis]]
        return self._name(told, [row[axis] for axis in told]) or "first row"

    def _name(self, axes: Sequence[str], values: Sequence[object]) -> str:
        def word(axis: str, value: object) -> str:
            if axis == "attackers":
                return f"{value:.0%} attackers"
            shown = self.style.label(value)
            return shown if axis in CORE else f"{self.style.label(axis)} = {shown}"

        return ", ".join(map(word, axes, values, strict=True))
