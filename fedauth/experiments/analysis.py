"""From an experiment's cells to its tables. Every comparison is paired: same seed, same owners."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import scipy.stats

from fedauth.experiments.grid import CellSettings
from fedauth.experiments.runner import read_experiment
from fedauth.settings import flatten

_IN_WORST_CASES = "eer_encoder", "paid_honest", "paid_attackers"
CORE = ["data", "attackers", "attack", "defense"]


@dataclass(frozen=True)
class Analysis:
    """An experiment's results. `axes` are the settings, but the seed, that tell its rows apart."""

    name: str
    axes: Sequence[str]
    rates: Sequence[str]
    """The columns of `cells` that hold a measured fraction."""
    cells: pl.DataFrame
    owners: pl.DataFrame
    """Each tested owner's EER, by the cell's row."""
    stages: pl.DataFrame
    credits: Sequence[str]

    @classmethod
    def read(cls, directory: Path) -> Self:
        name, found = read_experiment(directory)
        labels, results = zip(*found, strict=True)
        defaults = flatten(CellSettings().model_dump()) | {"attack": "none", "attackers": 0}
        mentioned = dict.fromkeys(key for own in labels for key in own)
        filled = [defaults | own for own in labels]
        varying = [key for key in mentioned if len({str(own[key]) for own in filled}) > 1]
        axes = [*CORE, *(key for key in varying if key not in {*CORE, "seed"})]
        short = _short_names({own["data"] for own in filled})
        filled = [own | {"data": short[own["data"]]} for own in filled]
        summaries = [result.get("summary", {}) for result in results]
        measured = [_rates(summary) for summary in summaries]
        rows = [
            {
                "cell": index,
                **{axis: _label(axis, own[axis]) for axis in axes},
                "seed": own["seed"],
                "status": result["status"],
                "synthetic": summary.get("synthetic"),
                "device_count": summary.get("devices"),
                "attacker_count": summary.get("attackers"),
                **rates,
                "seconds": summary.get("seconds", {}).get("total"),
                "model_sha256": summary.get("model_sha256"),
            }
            for index, (own, result, summary, rates) in enumerate(
                zip(filled, results, summaries, measured, strict=True)
            )
        ]
        owners = [
            (index, identity, eer)
            for index, result in enumerate(results)
            for identity, eer in result.get("owners", {}).items()
        ]
        rates = list(
            dict.fromkeys(["eer", *_IN_WORST_CASES, *(name for own in measured for name in own)])
        )
        blank = dict.fromkeys(rates)
        cells = pl.DataFrame([row | (blank | row) for row in rows], infer_schema_length=None)
        return cls(
            name,
            axes,
            rates,
            cells.cast(dict.fromkeys(rates, pl.Float64)),
            pl.DataFrame(owners, {"cell": int, "identity": str, "eer": float}, orient="row"),
            pl.DataFrame([stage for result in results for stage in result.get("stages", [])]),
            sorted({summary["credit"] for summary in summaries if summary.get("credit")}),
        )

    def axes_but(self, *left_out: str) -> list[str]:
        return [axis for axis in self.axes if axis not in left_out]

    @cached_property
    def table(self) -> pl.DataFrame:
        """One row for each combination of axes: means over seeds, and the loss to the oracle."""
        # The oracle removes the attackers, so one attack's run of it serves them all.
        same_world = [*self.axes_but("attack", "defense"), "seed"]
        oracle = (
            self.cells.filter(defense="oracle")
            .group_by(same_world)
            .agg(oracle=pl.mean("eer"), oracle_encoder=pl.mean("eer_encoder"))
        )
        paired = self.cells.join(oracle, on=same_world, how="left", maintain_order="left")
        loss = pl.col("eer") - pl.col("oracle")
        table = paired.group_by(self.axes, maintain_order=True).agg(
            pl.col("status").max(),
            pl.col("device_count", "attacker_count").max(),
            *(
                pl.min(rate) if rate == "least_paid_honest" else pl.mean(rate)
                for rate in self.rates
            ),
            seeds=pl.col("eer").count(),
            eer_spread=pl.std("eer"),
            loss=loss.mean(),
            loss_encoder=(pl.col("eer_encoder") - pl.col("oracle_encoder")).mean(),
            losses=loss.drop_nulls(),
        )
        return table.with_columns(loss_interval=_intervals(table["losses"])).drop("losses")

    @cached_property
    def worst_cases(self) -> pl.DataFrame:
        """For each defense, the attack that gives it the highest EER. The best defense is first."""
        attacked = self.table.filter(pl.col("attackers") > 0, pl.col("defense") != "oracle")
        world = self.axes_but("attack", "defense")
        return (
            attacked.drop_nulls("eer")
            .sort("eer", descending=True)
            .group_by(self.axes_but("attack"))
            .agg(
                pl.first("attack", "eer", "loss", "loss_interval"),
                pl.max("loss_encoder"),
                pl.mean("paid_honest", "paid_attackers"),
                attacks=pl.len(),
            )
            .sort(*world, "eer", "defense")
        )

    @cached_property
    def curves(self) -> pl.DataFrame:
        """EER against the share of attackers, over the owners who are honest all along the curve.

        `interval` is that of the paired change from the curve's first point.
        """
        curve = self.axes_but("attackers")
        along = [*curve, "seed", "identity"]
        points = self.cells.select("cell", *self.axes, "seed", "attacker_count").join(
            self.owners, on="cell", maintain_order="left"
        )
        shares = pl.col("attackers").n_unique()
        common = points.filter(shares.over(curve) > 1, shares.over(along) == shares.over(curve))
        first = pl.col("eer").sort_by("attackers").first().over(along)
        by_seed = (
            common.with_columns(change=pl.col("eer") - first)
            .group_by(*self.axes, "seed", maintain_order=True)
            .agg(pl.mean("eer", "change"), pl.max("attacker_count"), owners=pl.len())
        )
        curves = by_seed.group_by(self.axes, maintain_order=True).agg(
            pl.max("attacker_count", "owners"), pl.mean("eer", "change"), changes="change"
        )
        return curves.with_columns(interval=_intervals(curves["changes"])).drop("changes")


def _short_names(sources: set[str]) -> dict[str, str]:
    """Call each data set by its file's name, unless two share one."""
    names = {source: Path(source).name.removesuffix(".zip") for source in sources}
    return names if len(set(names.values())) == len(names) else {s: s for s in sources}


def _label(axis: str, value: Any) -> Any:
    return float(value) if axis == "attackers" else str(value)


def _rates(summary: Mapping[str, Any]) -> dict[str, float]:
    names = {"paid_rate.least_paid_honest": "least_paid_honest"}
    return {
        names.get(key, key.replace("_rate.", "_")): value
        for key, value in flatten(summary).items()
        if isinstance(value, float) and not key.startswith("seconds")
    }


def _intervals(samples: Iterable[Sequence[float]]) -> pl.Series:
    """Half the width of each sample's 95% t interval, where it has two values or more."""

    def half_width(sample: Sequence[float]) -> float | None:
        if (count := len(sample)) < 2:
            return None
        return float(
            scipy.stats.t.ppf(0.975, count - 1) * np.std(list(sample), ddof=1) / count**0.5
        )

    return pl.Series([half_width(sample) for sample in samples], dtype=pl.Float64)
