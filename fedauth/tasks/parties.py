"""A task as its parties hold it: everyone has its trainer, and the requester its validator."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fedauth.arrays import Floats
from fedauth.errors import NotApplicableError
from fedauth.federation.defenses import Defense
from fedauth.federation.measuring import NO_CODE
from fedauth.federation.validation import Validator
from fedauth.seeds import derive
from fedauth.storage import Arrays
from fedauth.workers import Workers


@dataclass(frozen=True)
class Assignment:
    """What the requester sends to every device that a round selects."""

    number: int
    model: Arrays
    selected: Sequence[str]
    config: Mapping[str, Any]
    """With the validator's own `config` in it."""


@dataclass(frozen=True)
class Job[Data]:
    """One device's part in a round. Its `Data` are in whatever form its task likes."""

    data: Data
    identity: str | Sequence[str]
    """Whose data it is said to be: one identity for all of it, or one for each example."""
    rng: np.random.Generator
    code_of: Callable[[str], Floats] = lambda identity: NO_CODE
    """Returns an identity's code. An honest device knows only its own."""


class Trainer[Data](ABC):
    """The model's architecture, its local training, and the public data that they rest on."""

    device = "cpu"
    """The torch device on which `train` runs, for the gate too."""

    @abstractmethod
    def initial_model(self, rng: np.random.Generator) -> Arrays: ...

    @abstractmethod
    def train(self, assignment: Assignment, job: Job[Data]) -> Arrays:
        """Return a local model. Any thread may call this, and only `job.rng` may decide chance."""

    @abstractmethod
    def digest(self) -> bytes:
        """Return a hash of the public data, which the contract fixes."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Store the public data in a run directory or an invitation, for `Task.read_trainer`."""

    @abstractmethod
    def describe(self, data: Data) -> str:
        """Tell someone who may join what work her device does."""

    @property
    def buffers(self) -> Collection[str]:
        """The model's arrays that no gradient moves."""
        return ()

    def code(self, secret: bytes) -> Floats:
        """Return the unit vector, if any, that a device with this secret trains towards."""
        return NO_CODE

    def simulated_code(self, seed: int, identity: str) -> Floats:
        return self.code(derive(seed, "code", identity))

    @property
    def adds_noise(self) -> bool:
        """Whether training draws noise that must stay secret."""
        return False

    def train_together(
        self, assignment: Assignment, jobs: Sequence[Job[Data]], on: str
    ) -> Sequence[Arrays]:
        """Train many devices as one batch on a torch device, as a small model must on a GPU."""
        raise NotImplementedError

    def public_data(self, holder: int | None = None) -> Data:
        """Return the training data that everyone has: all of it, or one holder's."""
        raise NotApplicableError("this task has no public data to train on")


class TaskValidator(Validator, ABC):
    """The requester's validation data, and the gate that it builds on them."""

    workers = Workers()
    """A simulation lends its own, which have inherited this validator."""

    @property
    @abstractmethod
    def trainer(self) -> Trainer[Any]: ...

    @abstractmethod
    def digest(self) -> bytes:
        """Return a hash of the validation data, which the contract fixes."""

    @abstractmethod
    def write(self, folder: Path) -> None:
        """Store the validation data privately, for `Task.read_validator` in an audit."""

    def unmarked(self, aggregate: Floats) -> Floats:
        """Return a round's aggregate without what devices add for the gate alone."""
        return aggregate

    def model_mae(self, model: Arrays) -> float:
        """Return a global model's validation MAE, which the chain records for its round."""
        return math.inf

    def require(self, defense: Defense, updates: int) -> None:
        """Raise `NotApplicableError` unless a defense suits this task, and rounds of this size."""
        defense.require(updates)

    @property
    def buffers(self) -> Collection[str]:
        return self.trainer.buffers

    @property
    def config(self) -> dict[str, Any]:
        """What devices are told with every model."""
        return {}
