"""What a defense is given, and what it answers."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np

from fedauth.arrays import Floats, Mask
from fedauth.federation.validation import Exam, norms
from fedauth.parallel import in_parallel
from fedauth.settings import Settings
from fedauth.storage import Arrays


@dataclass(frozen=True)
class Verdict:
    """Whether an update is paid, why, and the MAE that it was judged by, if any."""

    valid: bool
    reason: str = "valid"
    mae: float = math.inf
    grade: int = 0
    """Its quality, from 0 to 15, for a reward rule."""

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
    senders: Sequence[str]
    """There is at least one."""
    update_of: Callable[[str], Floats]
    """Returns a sender's local model less the parent, which may wait on disk."""
    trust: Sequence[float]
    exam: Exam
    state: Arrays
    """What the defense returned last time."""
    rng: np.random.Generator
    workers: int = 1

    @cached_property
    def updates(self) -> Floats:
        """(n, d) every update, in memory. `each` and `mean` hold only a few at a time."""
        row = np.dtype((self.parent.dtype, self.parent.shape))
        return np.fromiter(map(self.update_of, self.senders), row, len(self.senders))

    def each[Result](self, work: Callable[[Floats, str, float], Result]) -> Iterator[Result]:
        """Apply a function of an update, its sender and its trust to each, on the workers."""
        senders = zip(self.senders, self.trust, strict=True)
        return in_parallel(lambda by: work(self.update_of(by[0]), *by), senders, self.workers)

    def mean(self, among: Sequence[bool] | None = None, *, longest: float = math.inf) -> Floats:
        """Return the mean update, with each cut down to a length first. That of none is zero."""

        def clipped(sender: str) -> Floats:
            update = self.update_of(sender)
            return update * shrinkage(update[None], longest)

        chosen = self.senders if among is None else [*compress(self.senders, among)]
        total = np.zeros_like(self.parent)
        for update in in_parallel(clipped, chosen, self.workers):
            total += update
        return total / max(1, len(chosen))

    def usual_length(self, among: Sequence[bool] | slice = slice(None)) -> float:
        """The median length of the requester's own updates or, if it has none, of the round's."""
        references = self.exam.references
        found = norms(references) if len(references) else norms(self.updates)[among]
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


def clipped_mean(round: Round, valid: Sequence[bool], clip: float) -> Floats:
    """Return the mean of the valid updates, each at most `clip` usual norms long."""
    return round.mean(valid, longest=clip * round.usual_length(valid) if any(valid) else 0)


def weighted_mean(updates: Floats, weights: Floats | Mask) -> Floats:
    """(n, d), (n,) -> (d,). All-zero weights give zeros."""
    return (weights / (weights.sum() or 1)).astype(updates.dtype) @ updates


def shrinkage(updates: Floats, limit: float) -> Floats:
    """Return the factor, at most 1, that brings each update's length within `limit`."""
    sizes = norms(updates)
    return np.divide(limit, sizes, out=np.ones_like(sizes), where=sizes > limit)


def verdicts_of(kept: Mask, reason: str) -> list[Verdict]:
    """Pay the kept updates, and give the others `reason`."""
    return [Verdict(True) if keep else Verdict(False, reason) for keep in kept]
