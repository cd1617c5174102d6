"""A data set, dealt into test examples, the requester's and each device's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fedauth.arrays import Ints
from fedauth.errors import InputError
from fedauth.parallel import Progress
from fedauth.plugins import blaming
from fedauth.seeds import generator
from fedauth.storage import Arrays
from fedauth.tasks.attack import Attack
from fedauth.tasks.examples import Examples
from fedauth.tasks.population import Device, Evaluation, Pool, Population, Setup
from fedauth.tasks.supervised.dataset import Dataset
from fedauth.tasks.supervised.partition import FEWEST
from fedauth.tasks.supervised.targets import bin_edges, conform, fit_schema, stratified, targets
from fedauth.tasks.supervised.trainer import TorchTrainer
from fedauth.tasks.supervised.validator import TorchValidator

if TYPE_CHECKING:
    from fedauth.tasks.supervised.task import SupervisedTask

DEVICES = 20
HELD_OUT = 0.2  # for the test, where there is no test set; then of the rest, for validation
FEWEST_VALIDATION = 10
MOST_VALIDATION = 1_000  # by default


class SupervisedPopulation(Population[Examples]):
    def __init__(self, task: SupervisedTask, setup: Setup) -> None:
        self.task, self.setup = task, setup
        read, where = partial(task.read, task.data), task.data or type(task).__name__
        data: Dataset = setup.delivered or read()
        self.provenance = replace(task.provenance_of(data), read=read)
        classes = task.classes_of(data, where)
        y, rng = targets(data.y, data, classes, where), generator(setup.seed, "hold out")
        strata = y if classes else np.digitize(y.reshape(len(y), -1)[:, 0], bin_edges(y)[1:-1])
        tested, rest = stratified(strata, 0 if data.test else round(HELD_OUT * len(y)), rng)
        count = task.validation_size or min(MOST_VALIDATION, round(HELD_OUT * len(rest)))
        self._require_enough(len(rest), count, where)
        validating, dealt = (rest[rows] for rows in stratified(strata[rest], count, rng))

        schema = fit_schema(data.x[validating], y[validating], data, classes)
        self._all = Examples(data.x, y, schema)
        if data.test:
            self._test = conform(replace(data, x=data.test[0], y=data.test[1]), schema, where)
        else:
            self._test = self._all[tested]
        self._shares = [dealt[rows] for rows in self._deal(data, dealt)]
        self.devices = setup.make_devices(len(self._shares))
        trainer = TorchTrainer(task, schema, setup.device)
        self._validator = TorchValidator(trainer, self._all[validating])
        self._try_measuring()

    @property
    def validator(self) -> TorchValidator:
        return self._validator

    def local_data(self, progress: Progress) -> Sequence[Callable[[], Examples]]:
        return [partial(_as_it_is, self._all[rows]) for rows in self._shares]

    def poisoned(self, device: Device, attack: Attack) -> Examples:
        rng = generator(self.setup.seed, "poison", device.identity)
        with blaming(f"{type(attack).__name__}.poison"):
            poisoned = attack.poison_with(self.task, self._all[self._shares[device.index]], rng)
        if not isinstance(poisoned, Examples):
            raise InputError(f"{type(attack).__name__}.poison must return Examples on this task")
        return poisoned

    def attackers_gate(self) -> TorchValidator:
        held = self._all[np.concatenate([self._shares[device.index] for device in self.attackers])]
        count = min(len(held), len(self.validator.examples))
        rows, _ = stratified(held.classes, count, generator(self.setup.seed, "attackers' gate"))
        return TorchValidator(self.validator.trainer, held[rows])

    def evaluation(self, attack: Attack) -> Evaluation:
        return _Test(self.validator.trainer, self._test, attack.goal(self.task, self._test))

    def pool(self, attack: Attack) -> Pool:
        held = [
            self.poisoned(device, attack) if device.attacker else self._all[rows]
            for device, rows in zip(self.devices, self._shares, strict=True)
        ]
        x, y = (np.concatenate([getattr(own, name) for own in held]) for name in "xy")
        pooled, training = self._all.changed(x=x, y=y), self.task.training
        larger = training.model_copy(update={"batch_size": training.batch_size * len(held)})
        task = self.task.model_copy(update={"training": larger})
        trainer = TorchTrainer(task, pooled.schema, self.setup.device)
        return Pool(lambda model, _, rng: trainer.fit(model, pooled, rng), self.evaluation(attack))

    def _try_measuring(self) -> None:
        name, trainer = f"{type(self.task).__name__}.measure", self._validator.trainer
        with blaming(name):
            measured = _Test(trainer, self._validator.examples).measure(trainer.layout.model)
        if (headline := self.task.presentation.headline.key) not in measured:
            raise InputError(f"{name} gives no {headline!r}, the first metric of its presentation")

    def _require_enough(self, examples: int, validating: int, where: str) -> None:
        devices = self.setup.devices or (2 if self.task.partition.kind == "natural" else DEVICES)
        if examples < (needed := max(validating, FEWEST_VALIDATION) + FEWEST * devices):
            raise InputError(
                f"{where}: too few examples for {devices} devices: with the requester's, they "
                f"need {needed}, and {examples} are left after the test's; set fewer devices"
            )
        if validating < FEWEST_VALIDATION:
            raise InputError(
                f"{where}: too few examples; validation alone needs {FEWEST_VALIDATION}"
            )

    def _deal(self, data: Dataset, dealt: Ints) -> list[Ints]:
        name, natural = f"{type(self.task).__name__}.split", self.task.partition.kind == "natural"
        devices = self.setup.devices or (None if natural else DEVICES)
        groups = None if data.groups is None else data.groups[dealt]
        with blaming(name):
            rng = generator(self.setup.seed, "partition")
            found = self.task.split(self._all[dealt], groups, devices, rng)
            every = np.arange(len(dealt))
            shares = [every[np.asarray(rows, int)] for rows in found]
        if len(shares) < 2 or len(shares) != (devices or len(shares)):
            raise InputError(f"{name} gives {len(shares)} shares, for {devices} devices")
        if min(map(len, shares)) < FEWEST:
            raise InputError(f"{name} leaves a device with fewer than {FEWEST} examples")
        return shares


@dataclass(frozen=True)
class _Test(Evaluation):
    trainer: TorchTrainer
    examples: Examples
    goal: Examples | None = None
    """What a targeted attack wants the model to say."""

    def measure(self, model: Arrays) -> dict[str, Any]:
        task, examples, goal = self.trainer.task, self.examples, self.goal
        predicted = task.predict(self.trainer.outputs(model, examples), examples.schema)
        measured = {key: float(value) for key, value in task.measure(predicted, examples.y).items()}
        if goal:
            predicted = task.predict(self.trainer.outputs(model, goal), goal.schema)
            measured["attack_success"] = float(
                np.mean(goal.changed(y=predicted).classes == goal.classes)
            )
        return {key: value for key, value in measured.items() if np.isfinite(value)}


def _as_it_is(examples: Examples) -> Examples:
    return examples
