"""A finished run in a few sentences and tables, as the terminal and the report both show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fedauth.app.reasons import REASONS
from fedauth.app.results import Results
from fedauth.pages import Table, counted, percent
from fedauth.tasks.presentation import DEFAULT_TASK, Metric

HONEST, ATTACKERS, EVERYONE = "honest", "attackers", "all"
_MONEY = {"earned": "Earned", "forfeited": "Bond lost", "fees": "Fees", "profit": "Profit"}


@dataclass(frozen=True)
class Overview:
    results: Results

    @property
    def title(self) -> str:
        summary = self.results.summary
        data = f" on {summary['data']} data" if "data" in summary else ""
        size = counted(summary["devices"], "device"), counted(summary["rounds"], "round")
        return ", ".join(size) + data

    @property
    def setting(self) -> str:
        """Say what was run. A real task knows of no attackers, and 0.1.0 sealed nothing."""
        summary, attackers = self.results.summary, self.results.summary["attackers"]
        facts = [f"Task {summary.get('task', DEFAULT_TASK)}"]
        if attackers is not None:
            attack = f"{counted(attackers, 'attacker')} ({summary['attack']})"
            defense = summary["defense"] + " (the quality gate)" * (summary["defense"] == "poq")
            facts += [attack if attackers else "no attackers", f"defense {defense}"]
        facts.append(f"{summary.get('updates', 'open')} updates")
        if epsilon := summary.get("epsilon"):
            facts.append(f"differential privacy at ε = {epsilon:.3g}")
        return ", ".join(facts)

    def measured(self, *, detail: bool = False) -> list[tuple[Metric, float]]:
        """Return the main metrics that are known, or else the details."""
        summary, metrics = self.results.summary, self.results.presentation.metrics
        known = (metric for metric in metrics if summary.get(metric.key) is not None)
        return [(metric, summary[metric.key]) for metric in known if metric.detail == detail]

    def quality(self, *, detail: bool = False) -> Table:
        rows = [(m.label, m.show(value, 2), m.meaning) for m, value in self.measured(detail=detail)]
        return Table(["Final model", "", ""], rows, text={0, 2})

    @cached_property
    def devices(self) -> pl.DataFrame:
        """Each device, with its `role`."""
        devices = self.results.devices
        return devices.with_columns(role=_role(devices, "attacker"))

    @cached_property
    def updates(self) -> pl.DataFrame:
        """Each reply, with its `role`. An attacker's honest rounds count as honest."""
        updates = self.results.updates
        typed = updates.cast(dict.fromkeys(["authentic", "valid"], pl.Boolean))  # if it is empty
        return typed.with_columns(role=_role(updates, "attacking"))

    @property
    def has_expenses(self) -> bool:
        """Whether any device's profit is less than its earnings."""
        devices = self.devices
        return "profit_ether" in devices and not devices["profit_ether"].equals(
            devices["earned_ether"]
        )

    def pay(self) -> Table:
        """Return a row of means for each role of device, and one for those that sent nothing."""
        money = _MONEY if self.has_expenses else {"earned": _MONEY["earned"]}
        rows = []
        idle, active = self.devices.filter(updates=0), self.devices.remove(updates=0)
        for role, group in [*by_role(active), *[("took no part", idle)] * bool(len(idle))]:
            paid, sent = int(group["valid"].sum()), int(group["updates"].sum())
            share = f" ({percent(paid / sent)})" if sent else ""
            trust, *ether = group.select("trust", *(f"{key}_ether" for key in money)).mean().row(0)
            counts = f"{len(group):,}", f"{paid:,} of {sent:,}{share}", f"{trust:.2f}"
            rows.append((role, *counts, *(f"{amount:z.5f}" for amount in ether)))
        heads = (f"{head} (ETH each)" for head in money.values())
        return Table(["Devices", "Count", "Updates paid", "Mean trust", *heads], rows)

    def refusals(self) -> Table:
        """Return how many updates of each role went unpaid for each reason, commonest first."""
        roles = [role for role, _ in by_role(self.updates)]
        counts = (
            self.updates.filter(valid=False)
            .group_by("reason")
            .agg(*((pl.col("role") == role).sum().alias(role) for role in roles), total=pl.len())
            .sort("total", "reason", descending=[True, False])
        )
        meanings = REASONS | self.results.presentation.reasons()
        rows = [
            (reason, *(f"{count:,}" for count in each), meanings.get(reason, ""))
            for reason, *each, _ in counts.iter_rows()
        ]
        heads = {HONEST: "Honest", ATTACKERS: "Attacking", EVERYONE: "Updates"}
        header = ["Unpaid because", *(heads[role] for role in roles), ""]
        return Table(header, rows, text={0, len(header) - 1})

    @cached_property
    def exceptions(self) -> pl.DataFrame:
        """The devices that were refused for honest work or paid for an attack, most often first.

        Where nobody knows who attacks, they are the devices that were ever refused.
        """
        unexpected = pl.col("valid") == (pl.col("role") == ATTACKERS)
        usual_reason = pl.col("reason").filter(~pl.col("valid")).mode().min()
        counts = (
            self.updates.filter(authentic=True)
            .group_by("identity")
            .agg(unexpected=unexpected.sum(), reason=usual_reason)
            .remove(unexpected=0)
        )
        return self.devices.join(counts, "identity").sort(
            "unexpected", "identity", descending=[True, False]
        )


def by_role(table: pl.DataFrame) -> Sequence[tuple[str, pl.DataFrame]]:
    """Return the rows of each role that the table has, the honest first."""
    groups = [(role, table.filter(role=role)) for role in (HONEST, ATTACKERS, EVERYONE)]
    return [(role, group) for role, group in groups if len(group)]


def _role(table: pl.DataFrame, attacks: str) -> pl.Expr:
    if attacks not in table:
        return pl.lit(EVERYONE)
    return pl.when(pl.col(attacks).cast(bool)).then(pl.lit(ATTACKERS)).otherwise(pl.lit(HONEST))
