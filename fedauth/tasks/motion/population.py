"""Simulated phones, each with one person's recordings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.cohort import Cohort
from fedauth.auth.encoder import WEIGHTS
from fedauth.auth.features import Features, extract
from fedauth.auth.training import LocalData
from fedauth.data import DataSet
from fedauth.data.fetch import cached_path
from fedauth.parallel import Progress
from fedauth.seeds import generator
from fedauth.storage import Arrays
from fedauth.tasks.attack import Attack
from fedauth.tasks.motion.evaluation import OwnerEvaluation
from fedauth.tasks.motion.people import People
from fedauth.tasks.motion.validator import MotionValidator
from fedauth.tasks.population import Device, Pool, Population, Provenance, Setup

if TYPE_CHECKING:
    from fedauth.tasks.motion.task import Motion

_NEGATIVES_EACH = 60  # windows of each other owner, for a profile that a server fits


def provenance_of(data: DataSet) -> Provenance:
    fetched = None if data.synthetic else cached_path(data.name)
    return Provenance(data.name, data.fingerprint, data.synthetic, data.credit, fetched=fetched)


class MotionPopulation(Population[Features]):
    def __init__(self, task: Motion, setup: Setup) -> None:
        self.task, self.setup, self.people = task, setup, People.gather(task, setup)
        self.devices = setup.make_devices(len(self.people.roles.owners))
        self.provenance = provenance_of(self.people.cache.data)

    @property
    def validator(self) -> MotionValidator:
        return self.people.validator

    def roles(self) -> Mapping[str, Sequence[str]]:
        return vars(self.people.roles) | {"attackers": [*map(self.people.owner, self.attackers)]}

    def local_data(self, progress: Progress) -> Sequence[Callable[[], Features]]:
        people = self.people
        wanted = [device for device in self.devices if self.setup.may_train(device.identity)]
        owners = [*map(people.owner, wanted)]
        for done, _ in enumerate(people.cache.precompute(owners, self.setup.workers), 1):
            progress("Features", done, len(owners))
        ready = {device: people.recorded_by(device).load for device in wanted}
        return [ready.get(device) or partial(_work_out, people, device) for device in self.devices]

    def poisoned(self, device: Device, attack: Attack) -> Features:
        if not attack.poisons:
            return self.people.recorded_by(device).load()
        return extract(self._windows_on(device, attack), self.people.cache.settings)

    def _windows_on(self, device: Device, attack: Attack) -> Floats:
        windows = self.people.windows_on(device)
        if not (device.attacker and attack.poisons):
            return windows
        rng = generator(self.setup.seed, "poison", device.identity)
        return np.asarray(attack.poison_with(self.task, windows.copy(), rng), np.float32)

    def attackers_gate(self) -> MotionValidator:
        real, cache = self.validator, self.people.cache
        colluders = self.attackers[: real.validators.size]
        windows = [cache.windows(self.people.owner(device)).earlier for device in colluders]
        codes = np.stack([*map(self._code, colluders)])
        cohort = Cohort.gather(windows, cache.settings)
        return MotionValidator(real.trainer, cohort, real.seed + 1, codes)

    def evaluation(self, attack: Attack) -> OwnerEvaluation:
        return OwnerEvaluation(self, self.people, attack)

    def pool(self, attack: Attack) -> Pool:
        """Each owner's profile is then fitted against all the others, beside the background."""
        validator, trainer = self.validator, self.validator.trainer
        held = {
            d.identity: self.poisoned(d, attack)
            if d.attacker
            else self.people.recorded_by(d).load()
            for d in self.devices
        }
        cohort = validator.validators
        parts = [*held.values(), *map(cohort.features_of, range(cohort.size))]
        pooled = Features.join(parts)
        codes = np.vstack([*map(self._code, self.devices), validator.codes])
        claimed = codes.repeat([*map(len, parts)], axis=0)
        settings = trainer.settings
        if not settings.epochs:
            settings = settings.model_copy(update={"batch_size": settings.batch_size * len(parts)})

        def train(model: Arrays, number: int, rng: np.random.Generator) -> Arrays:
            local = replace(trainer.in_round(number, model), settings=settings)
            return {WEIGHTS: local.train(LocalData(pooled, claimed, rng))}

        owners = {self.people.owner(d): self._windows_on(d, attack) for d in self.devices}
        negatives = {who: own[:: 1 + len(own) // _NEGATIVES_EACH] for who, own in owners.items()}
        return Pool(train, OwnerEvaluation(self, self.people, attack, negatives))

    def _code(self, device: Device) -> Floats:
        return self.validator.trainer.simulated_code(self.setup.seed, device.identity)


def _work_out(people: People, device: Device) -> Features:
    return people.recorded_by(device).load()
