"""What a defense is given, and what it answers."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fedauth.arrays import Floats, Mask
from fedauth.federation.validation import Exam, lengths
from fedauth.settings import Settings
from fedauth.storage import Arrays


@dataclass(frozen=True)
class Verdict:
    """Whether an update is paid, why, and the MAE that it was judged by, if any."""

    valid: bool
    reason: str = "valid"
    mae: float = math.inf

    @property
    def recorded_mae(self) -> float:
        """As the chain holds it: infinite where it was not, or could not be, measured."""
        return float(self.mae) if 0 <= self.mae < 1e9 else math.inf


@dataclass(frozen=True, kw_only=True)
class Round:
    """A round's authentic, well-formed updates, in the order of their senders' identities."""

    number: int
    parent: Floats
    """(d,) the global model."""
    updates: Floats
    """(n, d) each local model less the parent. There is at least one."""
    senders: Sequence[str]
    trust: Sequence[float]
    exam: Exam
    state: Arrays
    """What the defense returned last time."""
    rng: np.random.Generator

    def usual_length(self, among: Mask | slice = slice(None)) -> float:
        """The median length of the requester's own updates or, if it has none, of the round's."""
        references = self.exam.references
        found = lengths(references) if len(references) else lengths(self.updates)[among]
        return float(np.median(found))


@dataclass(frozen=True)
class Outcome:
    """A defense's answer. Without verdicts, every update is paid."""

    aggregate: Floats
    verdicts: Sequence[Verdict] | None = None
    state: Arrays = field(default_factory=dict)


class Defense(Settings):
    """A pure function from a round to an outcome. Its fields are its options."""

    @abstractmethod
    def aggregate(self, round: Round) -> Outcome:
        """Combine the round's updates. The strategy and the audit both call this."""

    def require(self, updates: int) -> None:
        """Raise `NotApplicableError` if the rule is not defined for so few updates."""


def weighted_mean(updates: Floats, weights: Floats | Mask) -> Floats:
    """(n, d), (n,) -> (d,). All-zero weights give zeros."""
    return (weights / (weights.sum() or 1)).astype(updates.dtype) @ updates


def shrinkage(updates: Floats, limit: float) -> Floats:
    """Return the factor, at most 1, that brings each update's length within `limit`."""
    sizes = lengths(updates)
    return np.divide(limit, sizes, out=np.ones_like(sizes), where=sizes > limit)


def verdicts_of(kept: Mask, reason: str) -> list[Verdict]:
    """Pay the kept updates, and give the others `reason`."""
    return [Verdict(True) if keep else Verdict(False, reason) for keep in kept]
