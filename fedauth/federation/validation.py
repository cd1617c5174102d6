"""All that the gate and the audit know of a task: how to measure an update on validation data."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Protocol

import numpy as np

from fedauth.arrays import Floats
from fedauth.federation.weights import Layout
from fedauth.storage import Arrays

# In effects of a random direction: for a device that has lately failed, then for any.
_LEAST_EFFECT = 2.5, 1.5
_STRIDE = 0.25  # a step long enough for the MAE's curvature to show


@dataclass(frozen=True)
class Check:
    """One measurement of an update. Over its limit, the update is invalid for `reason`."""

    reason: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        return bool(self.value <= self.limit)  # NaN fails


@dataclass(frozen=True)
class Grade:
    """All that is said of an update once its sender's name is back on it. It is coarse."""

    failed: str | None = None
    """The reason of the first check that it fails."""
    stricter: tuple[tuple[str, bool], ...] = ()
    """Each stricter check's reason, and whether it passed."""
    direction: int = 0
    quality: int = 0


@dataclass(frozen=True)
class Inspection:
    """An update's measurements. Where updates are open, the chain records the first as its MAE."""

    checks: Sequence[Check]
    fingerprint: Floats = field(default_factory=lambda: np.zeros(0))
    """A vector that copies of the update share."""
    stricter: Sequence[Check] = ()
    """Checks that count only if the sender has lately failed for the same reason. An exam gives
    the same reasons, in the same order, every time."""
    direction: int = 0
    """Whole points of evidence, up to 12, that it was trained forwards (above 0) or backwards."""
    quality: int = 0
    """How much it contributes, from 1 to 15, or 0 if that is not measured. The chain records it."""
    noise: float = 0
    """Grows when noise is added to an update. Of copies, the original has least."""

    @property
    def failed(self) -> Check | None:
        """The first check that the update fails."""
        return next((check for check in self.checks if not check.passed), None)

    @property
    def grade(self) -> Grade:
        stricter = tuple((check.reason, check.passed) for check in self.stricter)
        failed = self.failed.reason if self.failed else None
        return Grade(failed, stricter, self.direction, self.quality)


class Exam(ABC):
    """One round's validation. Updates are flat differences from the round's parent model."""

    references: Floats
    """(m, d): honest updates from the requester's own data, which set the usual norm."""
    copy_cosine = 0.99
    """Two updates whose fingerprints are closer than this are one piece of work."""
    codes: Mapping[str, Floats] = MappingProxyType({})
    """The senders' codes, in a task that has any, where updates are read whole."""

    @property
    def contributions(self) -> Floats:
        """(m, d): the requester's updates that join the aggregate, each as one device."""
        return self.references

    @property
    def root(self) -> Floats | None:
        """The update that all of the requester's data would give, if it can make one."""
        return self.references.mean(axis=0) if len(self.references) else None

    @property
    def memory(self) -> Arrays:
        """Arrays to get back next round. They are saved every round, so keep them small."""
        return {}

    def recall(self, memory: Arrays) -> None:  # noqa: B027
        """Take the last round's `memory`, before any update is inspected."""

    @abstractmethod
    def mae(self, update: Floats, sender: str) -> float:
        """Return the validation MAE of the sender's local model."""

    def loss(self, update: Floats, sender: str) -> float:
        """Return the same model's training loss on the validation data, or else its MAE."""
        return self.mae(update, sender)

    @abstractmethod
    def inspect(self, update: Floats, sender: str, trust: float) -> Inspection:
        """Measure an update against the round's limits."""


class Validator(Protocol):
    """The requester's validation data, and what it makes of them in each round."""

    def examine(
        self,
        parent: Arrays,
        *,
        number: int,
        roster: Sequence[str],
        enrolled: Sequence[str],
        rng: np.random.Generator,
    ) -> Exam:
        """Prepare to judge round `number`: updates of `parent` from the identities in `roster`."""


@dataclass(frozen=True)
class MaeValidator:
    """The validator of an ordinary model: one function from its weights to validation MAE."""

    mae: Callable[[Arrays], float]
    harm: float = 0.2
    """How far a local model's MAE may lie above its parent's."""
    buffers: Collection[str] = ()
    """Floating arrays that no gradient moves, other than BatchNorm's."""

    def examine(
        self,
        parent: Arrays,
        *,
        number: int,
        roster: Sequence[str],
        enrolled: Sequence[str],
        rng: np.random.Generator,
    ) -> Exam:
        return _MaeExam(self, parent, rng)


class _MaeExam(Exam):
    """An update must do no harm, and move the MAE clearly more than random directions do.

    An honest device with few classes often raises the MAE, whichever way its update is applied. So
    an update counts as backwards only if its opposite would have improved the model.
    """

    def __init__(self, validator: MaeValidator, parent: Arrays, rng: np.random.Generator) -> None:
        self._validator, self._seed = validator, rng.integers(2**63)
        self._layout = Layout.of(parent, validator.buffers)
        self._parent = self._layout.flatten(parent)
        self.references = np.empty((0, len(self._parent)), self._parent.dtype)

    def mae(self, update: Floats, sender: str = "") -> float:
        return float(self._validator.mae(self._layout.unflatten(self._parent + update)))

    def inspect(self, update: Floats, sender: str, trust: float) -> Inspection:
        before, chance = self._baseline
        after, effect = self.mae(update), self._effect(update, before)
        stricter, lenient = (Check("no work", -effect, -least * chance) for least in _LEAST_EFFECT)
        checks = [Check("harmful", after, before + self._validator.harm), lenient]
        opposite = self.mae(-update)
        direction = _gain(before, after, opposite) - _gain(before, opposite, after)
        return Inspection(checks, update, [stricter], direction)

    def _effect(self, direction: Floats, before: float) -> float:
        step = _STRIDE * unit(direction)
        return math.hypot(self.mae(step) - before, self.mae(-step) - before)

    @cached_property
    def _baseline(self) -> tuple[float, float]:
        before = self.mae(np.zeros_like(self._parent))
        rng = np.random.default_rng(self._seed)  # the same, whichever thread asks first
        directions = (unit(rng.standard_normal(len(self._parent))) for _ in range(16))
        changes = [self.mae(_STRIDE * direction) - before for direction in directions]
        return before, max(float(np.sqrt(2 * np.mean(np.square(changes)))), 1e-12)


def _gain(before: float, after: float, opposite: float) -> int:
    """If a step lowers the MAE, by how much it beats its opposite, in whole percent up to 12."""
    better = 0 <= after < min(before, opposite)
    return math.ceil(min(100 * (opposite - after) / before, 12)) if better else 0


def norms(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(vectors, vectors)))


def unit(vectors: Floats) -> Floats:
    """Scale each row to length 1. A row of zeros stays zero."""
    sizes = norms(vectors)[..., None]
    return np.asarray(vectors / np.where(sizes > 0, sizes, 1))
