"""A data set's people, dealt into the roles of one simulation."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from fedauth.app.validator import MotionValidator
from fedauth.auth.cohort import Cohort
from fedauth.auth.encoder import Encoder
from fedauth.errors import InputError
from fedauth.federation.sandbox import seeded_identity
from fedauth.identity import seeded_centre
from fedauth.ledger.terms import Terms
from fedauth.parallel import in_parallel
from fedauth.seeds import generator
from fedauth.simulation.roles import Roles, assign_roles
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.store import Source, Store, open_store
from fedauth.simulation.usage import Usage

SYNTHETIC_DEVICES = 12
FEWEST_WINDOWS = 4  # on each side of a person's split in time


@dataclass(frozen=True)
class Device:
    """A simulated phone. Only `identity` ever leaves the simulation."""

    index: int
    identity: str
    owner: str
    attacker: bool


@dataclass(frozen=True)
class Population:
    """Who plays what. Making one checks the data, and runs no VMD."""

    scenario: Scenario
    """With `devices` and `seats` filled in."""
    store: Store
    roles: Roles
    devices: Sequence[Device]

    @classmethod
    def gather(cls, scenario: Scenario, scratch: Path) -> Self:
        store = _store_of(scenario, scratch)
        roles = assign_roles(
            _usable_people(store, scenario), scenario.roles, scenario.devices, scenario.seed
        )
        count = len(roles.owners)
        # A larger share only adds attackers, so runs along a curve share their honest owners.
        order = generator(scenario.seed, "attackers").permutation(count)
        attackers = set(order[: math.floor((scenario.attackers or 0) * count + 0.5)])
        if len(attackers) == count:
            raise InputError(f"attackers = {scenario.attackers} leaves none of {count} honest")
        if scenario.attackers and not attackers:
            raise InputError(f"attackers = {scenario.attackers} of {count} devices rounds to none")
        devices = [
            Device(index, seeded_identity(scenario.seed, index), owner, index in attackers)
            for index, owner in enumerate(roles.owners)
        ]
        seats = scenario.seats or max(1, math.floor(count * scenario.availability))
        return cls(scenario.replace({"devices": count, "seats": seats}), store, roles, devices)

    @property
    def honest(self) -> list[Device]:
        return [device for device in self.devices if not device.attacker]

    @property
    def attackers(self) -> list[Device]:
        return [device for device in self.devices if device.attacker]

    @cached_property
    def background(self) -> Cohort:
        return self._cohort(self.roles.background)

    @cached_property
    def validators(self) -> Cohort:
        return self._cohort(self.roles.validators)

    @cached_property
    def validator(self) -> MotionValidator:
        scenario, encoder = self.scenario, Encoder.fit(self.background)
        return MotionValidator(
            encoder, scenario.training, self.background, self.validators, scenario.seed
        )

    def terms(self) -> Terms:
        """Return the terms of this simulation's contract."""
        return self.scenario.terms(
            centre_key=seeded_centre(self.scenario.seed).public_key,
            background=self.background,
            validators=self.validators,
        )

    def _cohort(self, people: Sequence[str]) -> Cohort:
        return Cohort.gather([self.store.windows(who).all for who in people], self.scenario.model)


def _store_of(scenario: Scenario, scratch: Path) -> Store:
    people = seed = 0
    if scenario.data == "synthetic":
        others = sum(scenario.roles.model_dump().values())
        people, seed = (scenario.devices or SYNTHETIC_DEVICES) + others, scenario.seed
    source = Source(
        data=scenario.data,
        people=people,
        seed=seed,
        reading=scenario.reading,
        model=scenario.model,
        usage=Usage(scenario.collection, scenario.seed) if scenario.collection.policy else None,
        scratch=scratch,
    )
    return open_store(source)


def _usable_people(store: Store, scenario: Scenario) -> Sequence[str]:
    people = store.data.people
    if store.data.synthetic and scenario.model.windows != "still" and not store.usage:
        return people  # all of them walk, and there may be thousands

    def is_usable(person: str) -> bool:
        earlier, later, _ = store.windows(person)
        return min(len(earlier), len(later)) >= FEWEST_WINDOWS

    usable = dict(zip(people, in_parallel(is_usable, people, scenario.cores), strict=True))
    if left_out := [person for person in people if not usable[person]]:
        logging.getLogger(__name__).warning(
            "left out, with too few %s windows: %s", scenario.model.windows, ", ".join(left_out)
        )
    return [person for person in people if usable[person]]
