"""A task's data, dealt out to the devices of one simulation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fedauth.errors import InputError, NotApplicableError
from fedauth.federation.validation import Validator
from fedauth.identity.seeded import seeded_identity
from fedauth.parallel import Progress
from fedauth.seeds import generator
from fedauth.storage import Arrays
from fedauth.tasks.attack import Attack
from fedauth.tasks.parties import TaskValidator

_delivered = ContextVar[Any]("delivered", default=None)


@contextmanager
def delivering(data: Any) -> Iterator[None]:
    """Hand what `Provenance.read` gave on another machine to the populations that are made here."""
    token = _delivered.set(data)
    try:
        yield
    finally:
        _delivered.reset(token)


@dataclass(frozen=True)
class Device:
    """A simulated device. Only `identity` ever leaves the simulation."""

    index: int
    identity: str
    attacker: bool


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a simulation asks of its task."""

    seed: int
    devices: int | None
    """With none, the task chooses how many."""
    attackers: float
    tested: int
    """The most honest devices, and the most attackers, that are tested one by one."""
    workers: int
    scratch: Path
    """A private folder, which runs side by side may share."""
    device: str = "cpu"
    """The torch device to train on."""
    may_train: Callable[[str], bool] = field(default=lambda identity: True, compare=False)
    """Whether any round can select a device. Nothing need be prepared for one that none can."""
    delivered: Any = field(default_factory=_delivered.get, compare=False, repr=False)
    """On a node of a cluster, what `Provenance.read` gave. It stands in for `data`."""

    def make_devices(self, count: int) -> list[Device]:
        """Name the devices, and draw the attackers among them."""
        # A larger share only adds attackers, so runs along a curve share their honest devices.
        order = generator(self.seed, "attackers").permutation(count)
        attackers = set(order[: math.floor(self.attackers * count + 0.5)])
        if len(attackers) == count:
            raise InputError(f"attackers = {self.attackers} leaves none of {count} honest")
        if self.attackers and not attackers:
            raise InputError(f"attackers = {self.attackers} of {count} devices rounds to none")
        return [Device(i, seeded_identity(self.seed, i), i in attackers) for i in range(count)]


@dataclass(frozen=True)
class Provenance:
    """Where data come from."""

    name: str
    fingerprint: str
    """Changes whenever the data do."""
    synthetic: bool = False
    credit: str = ""
    read: Callable[[], Any] | None = field(default=None, compare=False)
    """Returns the data in a form that can travel to a cluster's nodes, as `Setup.delivered`.

    Without it, the file or folder that `data` names travels, and `data` then names the copy."""
    fetched: Path | None = field(default=None, compare=False)
    """That file or folder, if `data` is a name and not a path."""


@dataclass(frozen=True)
class Scores:
    """How a final model did on test data."""

    summary: Mapping[str, Any]
    devices: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By identity, where devices are tested one by one."""
    tradeoff: pl.DataFrame = field(default_factory=pl.DataFrame)


class Evaluation(ABC):
    """Test data, which no party ever sees."""

    @abstractmethod
    def measure(self, model: Arrays) -> dict[str, float]:
        """Return a point of the learning curve."""

    def conclude(self, model: Arrays) -> Scores:
        """Return all that there is to say of a run's last model."""
        return Scores(self.measure(model))


@dataclass(frozen=True)
class Pool:
    """Every device's data on one server, as a point of comparison."""

    train: Callable[[Arrays, int, np.random.Generator], Arrays]
    """From a model and a round's number to a local model, on as much data as a round sees."""
    evaluation: Evaluation


class Population[Data](ABC):
    """Who holds which data. Making one checks the data, and leaves slow work for later."""

    setup: Setup
    devices: Sequence[Device]
    provenance: Provenance

    @property
    @abstractmethod
    def validator(self) -> TaskValidator: ...

    @abstractmethod
    def local_data(self, progress: Progress) -> Sequence[Callable[[], Data]]:
        """Return a function for each device that gives its data, in this process or another."""

    @abstractmethod
    def poisoned(self, device: Device, attack: Attack) -> Data:
        """Return an attacker's data, once the attack has changed them."""

    @abstractmethod
    def attackers_gate(self) -> Validator:
        """Return the gate's code, with the attackers' data in place of the validation data."""

    @abstractmethod
    def evaluation(self, attack: Attack) -> Evaluation: ...

    def pool(self, attack: Attack) -> Pool:
        raise NotApplicableError("this task cannot be trained centrally")

    def roles(self) -> Mapping[str, Sequence[str]]:
        """Return who got which role, where data come from named people."""
        return {}

    @cached_property
    def honest(self) -> list[Device]:
        return [device for device in self.devices if not device.attacker]

    @cached_property
    def attackers(self) -> list[Device]:
        return [device for device in self.devices if device.attacker]

    def victim_of(self, rank: int) -> Device:
        """Attackers take turns among the honest devices that are tested."""
        return self.honest[rank % min(len(self.honest), self.setup.tested)]
