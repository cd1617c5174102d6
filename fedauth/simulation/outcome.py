"""What only a simulation can know of its results: accuracy, and who attacked."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from fedauth.app.results import Results
from fedauth.simulation.coalition import Coalition
from fedauth.simulation.evaluation import FALSE_ACCEPT_RATES, OwnerResult, averages
from fedauth.simulation.population import Population
from fedauth.simulation.rules import REMOVED

_OWNER_COLUMNS = "eer", "eer_strangers", "tpr", "tnr"


def with_ground_truth(
    results: Results,
    population: Population,
    coalition: Coalition,
    owners: Mapping[str, OwnerResult],
    rates: Mapping[str, float],
) -> Results:
    """Add the test results, and mark the attackers and their attacking updates."""
    scenario, store = population.scenario, population.store
    sent = results.updates.select("identity", "round").iter_rows()
    attackers = [device.identity for device in population.attackers]
    striking = pl.Series([coalition.strikes(*row) for row in sent], dtype=pl.Boolean)
    updates = results.updates.with_columns(attacking=(pl.col("reason") == REMOVED) | striking)
    honest = updates.filter(attacking=False)
    tested = pl.DataFrame(
        {"identity": identity, **{name: getattr(result, name) for name in _OWNER_COLUMNS}}
        for identity, result in owners.items()
    )
    devices = results.devices.with_columns(attacker=pl.col("identity").is_in(attackers))
    by_device = honest.filter(~pl.col("identity").is_in(attackers)).group_by("identity")
    accepted = [share for result in owners.values() for share in result.attacker_acceptance]
    visits = [store.windows(d.owner).visits for d in population.devices if d.identity in owners]
    summary = {
        **results.summary,
        **averages(owners),
        **rates,
        "synthetic": store.data.synthetic,
        "attackers": len(attackers),
        "paid_rate": {
            **results.summary["paid_rate"],
            "honest": honest["valid"].mean(),
            "attackers": updates.filter(attacking=True)["valid"].mean(),
            "least_paid_honest": by_device.agg(pl.col("valid").mean())["valid"].min(),
        },
        "attacker_acceptance": float(np.mean(accepted)) if accepted else None,
        "owners_tested": len(owners),
        "owners_with_one_visit": visits.count(1),
        "data": store.data.name,
        "credit": store.data.credit,
        **scenario.model_dump(include={"seed", "attack", "defense"}),
    }
    false_rejects = np.mean([result.false_rejects for result in owners.values()], axis=0)
    return replace(
        results,
        summary=summary,
        updates=updates,
        devices=devices.join(tested, on="identity", how="left", maintain_order="left"),
        tradeoff=pl.DataFrame(
            [FALSE_ACCEPT_RATES, false_rejects], results.tradeoff.schema, orient="col"
        ),
    )
