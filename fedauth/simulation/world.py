"""A scenario with its task loaded and its data dealt out."""

import logging
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from fedauth import plugins
from fedauth.federation.sealing.gate import Gate
from fedauth.federation.sealing.keys import seeded_trustees
from fedauth.identity import seeded_centre
from fedauth.ledger.rewards import RewardRule, load_rule
from fedauth.ledger.terms import Terms
from fedauth.simulation.rules import load_attack, load_defense
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.turnout import is_ever_available
from fedauth.tasks.attack import Attack
from fedauth.tasks.base import Task
from fedauth.tasks.population import Population, Setup


@dataclass(frozen=True)
class World:
    """Making one finds whatever is wrong with the task, the data or the attack."""

    scenario: Scenario
    """With `devices` and `seats` filled in, and `updates` and `privacy` as they can be."""
    task: Task
    attack: Attack
    rule: RewardRule
    population: Population[Any]
    gate: Gate | None
    """Like any round's. There is none if the defense reads whole updates."""

    @classmethod
    def gather(cls, scenario: Scenario, scratch: Path) -> Self:
        task = scenario.load_task()
        attack, rule = load_attack(scenario.attack, task), load_rule(scenario.incentives.rule)
        population = task.populate(setup_of(scenario, scratch))
        if attackers := population.attackers:
            attack.require(task, population)
            if attack.poisons:  # once, so that a fault shows before any round
                population.poisoned(attackers[0], attack)
        count = len(population.devices)
        seats = scenario.seats or max(1, math.floor(count * scenario.availability))
        gate = scenario.first_gate(population.validator, load_defense(scenario.defense))
        filled: dict[str, Any] = {"devices": count, "seats": seats}
        if scenario.keep_updates or not gate:
            filled["updates"] = "open"
        if gate and (honest := len(population.honest)) < scenario.privacy.group:
            filled["privacy.group"] = honest
            logging.getLogger(__name__).warning(
                "with only %d honest devices, privacy.group shrinks to that many", honest
            )
        return cls(scenario.replace(filled), task, attack, rule, population, gate)

    def terms(self) -> Terms:
        """Return the terms of this simulation's contract."""
        seed, validator = self.scenario.seed, self.population.validator
        trustees = [key.public for key in seeded_trustees(seed)]
        return self.scenario.terms(seeded_centre(seed).public_key, validator, self.gate, trustees)

    def settings(self) -> dict[str, Any]:
        """Return the scenario, with fingerprints of the files that it names."""
        settings = self.scenario.model_dump(mode="json")
        found = {"data": self.population.provenance.fingerprint, **plugins.fingerprints(settings)}
        return settings | {"fingerprints": found}


def setup_of(scenario: Scenario, scratch: Path) -> Setup:
    return Setup(
        seed=scenario.seed,
        devices=scenario.devices,
        attackers=scenario.attackers or 0,
        tested=scenario.evaluation.devices,
        workers=scenario.cores,
        scratch=scratch,
        device=scenario.device,
        may_train=partial(is_ever_available, scenario),
    )
