"""From an experiment's cells to its tables. Every comparison is paired: same seed, same devices."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.stats

from fedauth.experiments.stored import Finished
from fedauth.settings import flatten
from fedauth.tasks.presentation import DEFAULT_TASK, Metric, Presentation, presentation_of

CORE = ["data", "attackers", "attack", "defense"]
PAY = (
    Metric(
        key="paid_honest",
        label="honest updates paid",
        meaning="The share of honest work that the defense accepted",
        higher_is_better=True,
    ),
    Metric(
        key="paid_attackers",
        label="attacking updates paid",
        meaning="The share of attacks that the defense accepted",
    ),
)
PROFIT = tuple(
    Metric(key=f"profit_{role}", label=f"profit of {whose} (ETH)", rate=False)
    for role, whose in {"honest": "an honest device", "attackers": "an attacker"}.items()
)
_WORST = {"least_paid_honest", "profit_least_honest"}  # of any seed, not the mean
_UNMENTIONED = {"data": "synthetic", "attack": "none", "attackers": 0, "defense": "poq", "seed": 0}


def analyses(cells: Sequence[Finished]) -> list[Analysis]:
    """Return an analysis for each headline metric. Tasks that share one are compared."""
    tasks = [cell.labels.get("task", DEFAULT_TASK) for cell in cells]
    shown = {
        task: presentation_of(c.summary) for task, c in zip(tasks, cells, strict=True) if c.summary
    }
    groups = defaultdict(list)
    for task, cell in zip(tasks, cells, strict=True):
        groups[shown.get(task) or next(iter(shown.values()), presentation_of({}))].append(cell)
    return [Analysis.of(presentation, own) for presentation, own in groups.items()]


@dataclass(frozen=True)
class Analysis:
    """An experiment's results. `axes` are the settings, but the seed, that tell its rows apart."""

    presentation: Presentation
    axes: Sequence[str]
    measures: Sequence[str]
    """The columns of `cells` that hold a measurement."""
    cells: pl.DataFrame
    devices: pl.DataFrame
    """The headline metric of each tested device, or of the one model, by the cell's row."""
    rounds: pl.DataFrame
    """The headline metric on the way, by the cell's row."""
    stages: pl.DataFrame

    @classmethod
    def of(cls, presentation: Presentation, found: Sequence[Finished]) -> Self:
        headline = presentation.headline.key
        labels = [
            {**_UNMENTIONED, **{k: v for k, v in cell.labels.items() if v is not None}}
            for cell in found
        ]
        mentioned = dict.fromkeys(key for cell in found for key in cell.labels)
        varying = [key for key in mentioned if len({str(own.get(key)) for own in labels}) > 1]
        axes = [*CORE, *(key for key in varying if key not in {*CORE, "seed"})]
        short = _short_names({own["data"] for own in labels})
        # A model that diverged has no headline figure, and must not drop out of a comparison.
        diverged = {headline: -math.inf if presentation.headline.higher_is_better else math.inf}
        measured = [
            diverged | _measurements(cell.summary) if cell.summary else {} for cell in found
        ]
        wanted = (metric.key for metric in (*presentation.compared, *PAY))
        measures = [*dict.fromkeys([*wanted, *(name for own in measured for name in own)])]
        rows = [
            {
                "cell": index,
                **{axis: str(own.get(axis, "default")) for axis in axes},
                "data": short[own["data"]],
                "attackers": float(own["attackers"]),
                "seed": own["seed"],
                "status": cell.status,
                "synthetic": cell.summary.get("synthetic"),
                "device_count": cell.summary.get("devices"),
                "attacker_count": cell.summary.get("attackers"),
                **{name: values.get(name) for name in measures},
                "seconds": cell.summary.get("seconds", {}).get("total"),
                "model_sha256": cell.summary.get("model_sha256"),
            }
            for index, (own, cell, values) in enumerate(zip(labels, found, measured, strict=True))
        ]
        devices = [
            (index, *tested)
            for index, (cell, values) in enumerate(zip(found, measured, strict=True))
            for tested in cell.owners.items() or [("", values.get(headline))]
        ]
        rounds = [(index, *point) for index, cell in enumerate(found) for point in cell.curve]
        return cls(
            presentation,
            axes,
            measures,
            pl.DataFrame(rows, infer_schema_length=None).cast(dict.fromkeys(measures, pl.Float64)),
            pl.DataFrame(devices, {"cell": int, "identity": str, headline: float}, orient="row"),
            pl.DataFrame(rounds, {"cell": int, "round": int, headline: float}, orient="row"),
            pl.DataFrame([stage for cell in found for stage in cell.stages]),
        )

    @property
    def headline(self) -> Metric:
        return self.presentation.headline

    @property
    def main_metrics(self) -> list[Metric]:
        """The headline, and those by which an attack or a defense is judged."""
        others = self.presentation.metrics[1:]
        return [self.headline, *(m for m in others if m.compared or m.of_attack)]

    @property
    def incentives(self) -> list[str]:
        """The axes that say how devices are paid."""
        return [axis for axis in self.axes if axis.startswith("incentives.")]

    def axes_but(self, *left_out: str) -> list[str]:
        return [axis for axis in self.axes if axis not in left_out]

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each combination of axes: means over seeds, and the losses to the oracle."""
        paired, losses = self.cells, [f"loss_{m.key}" for m in self.presentation.compared]
        for metric, name in zip(self.presentation.compared, losses, strict=True):
            # The oracle removes the attackers, so one attack's run of it serves all the others.
            same = [*self.axes_but("defense", *["attack"] * (not metric.of_attack)), "seed"]
            oracle = (
                self.cells.filter(defense="oracle").group_by(same).agg(oracle=pl.mean(metric.key))
            )
            paired = paired.join(oracle, same, "left", maintain_order="left")
            loss = _badness(metric) - _badness(metric, "oracle")
            paired = paired.with_columns(loss.alias(name)).drop("oracle")
        table = paired.group_by(self.axes, maintain_order=True).agg(
            pl.col("status").max(),
            pl.col("device_count", "attacker_count").max(),
            *(pl.min(n) if n in _WORST else pl.mean(n) for n in self.measures),
            pl.mean(*losses),
            seeds=pl.col(self.headline.key).count(),
            spread=pl.std(self.headline.key),
            losses=pl.col(losses[0]).drop_nulls(),
        )
        return table.with_columns(loss_interval=_intervals(table["losses"])).drop("losses")

    @cached_property
    def worst_cases(self) -> pl.DataFrame:
        """For each defense, the attack that does its headline most harm. The best is first."""
        rivals, key = self.table.remove(defense="oracle"), self.headline.key
        calm = rivals.filter(attackers=0).group_by(same := self.axes_but("attack", "attackers"))
        return (
            rivals.filter(pl.col("attackers") > 0)
            .drop_nulls(key)
            .sort(_badness(self.headline), descending=True)
            .group_by(self.axes_but("attack"))
            .agg(
                pl.first("attack", key, "loss_interval"),
                pl.max(*(f"loss_{metric.key}" for metric in self.presentation.compared)),
                pl.mean(*(metric.key for metric in PAY)),
                attacks=pl.len(),
            )
            .join(
                calm.agg(unattacked=pl.mean(key), unattacked_paid=pl.mean("paid_honest")),
                same,
                "left",
            )
            .sort(*self.axes_but("attack", "defense"), _badness(self.headline), "defense")
        )

    @cached_property
    def curves(self) -> pl.DataFrame:
        """The headline against the share of attackers, over the devices that stay honest along it.

        `interval` is that of the paired change from the curve's first point.
        """
        curve, key = self.axes_but("attackers"), self.headline.key
        along = [*curve, "seed", "identity"]
        points = self.cells.select("cell", *self.axes, "seed", "attacker_count").join(
            self.devices.drop_nulls(), on="cell", maintain_order="left"
        )
        shares = pl.col("attackers").n_unique()
        common = points.filter(shares.over(curve) > 1, shares.over(along) == shares.over(curve))
        first = pl.col(key).sort_by("attackers").first().over(along)
        by_seed = (
            common.with_columns(change=pl.col(key) - first)
            .group_by(*self.axes, "seed", maintain_order=True)
            .agg(pl.mean(key, "change"), pl.max("attacker_count"), owners=pl.len())
        )
        curves = by_seed.group_by(self.axes, maintain_order=True).agg(
            pl.max("attacker_count", "owners"), pl.mean(key, "change"), changes="change"
        )
        return curves.with_columns(interval=_intervals(curves["changes"])).drop("changes")

    @cached_property
    def learning_curves(self) -> pl.DataFrame:
        """The headline by round, as a mean over seeds."""
        points = self.cells.select("cell", *self.axes).join(
            self.rounds, "cell", maintain_order="left_right"
        )
        return points.group_by(*self.axes, "round", maintain_order=True).agg(
            pl.mean(self.headline.key)
        )


def _badness(metric: Metric, column: str = "") -> pl.Expr:
    return pl.col(column or metric.key) * (-1 if metric.higher_is_better else 1)


def _short_names(sources: set[str]) -> dict[str, str]:
    """Call each data set by its file's name, unless two share one."""
    names = {s: Path(s).name.removesuffix(".zip").removesuffix(".npz") for s in sources}
    return names if len(set(names.values())) == len(names) else {s: s for s in sources}


def _measurements(summary: Mapping[str, Any]) -> dict[str, float]:
    def name(key: str) -> str:
        group, _, role = key.partition(".")
        if group == "paid_rate":
            return role if role in _WORST else f"paid_{role}"
        return f"{group}_{role}" if group in {"profit", "earned", "forfeit_rate"} else key

    return {
        name(key): value
        for key, value in flatten(summary).items()
        if key == "gas" or (isinstance(value, float) and not key.startswith("seconds"))
    }


def _intervals(samples: Iterable[Sequence[float]]) -> pl.Series:
    """Half the width of each sample's 95% t interval, where it has two values or more."""

    def half_width(sample: Sequence[float]) -> float | None:
        if (count := len(sample)) < 2 or not np.isfinite([*sample]).all():
            return None
        return float(
            scipy.stats.t.ppf(0.975, count - 1) * np.std(list(sample), ddof=1) / count**0.5
        )

    return pl.Series([half_width(sample) for sample in samples], dtype=pl.Float64)
