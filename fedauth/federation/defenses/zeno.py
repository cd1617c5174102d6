"""Zeno (Xie, Koyejo and Gupta, Distributed Stochastic Gradient Descent with Suspicion-based
Fault-tolerance)."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.federation.defenses.base import Outcome, Round, verdicts_of, weighted_mean
from fedauth.federation.defenses.rule import RobustAggregator, lowest
from fedauth.federation.validation import norms
from fedauth.parallel import in_parallel


class Zeno(RobustAggregator):
    """Average, and pay, the n − f updates that lower the validation loss most for their norm."""

    factor: ClassVar[int] = 1
    tolerate: float | None = Field(0.7, ge=0, lt=1)
    step: float = Field(1, gt=0)
    """How much of an update is applied to measure it: the paper's gamma."""
    penalty: float = Field(0.05, ge=0)
    """The loss that a unit of squared norm counts as. The paper's rho, 0.0005, is for a
    gradient, which at its learning rate of 0.1 is ten times as large as the update."""

    def combine(self, updates: Floats, round: Round) -> Outcome:
        def loss(row: int) -> float:
            return round.exam.loss(self.step * updates[row], round.senders[row])

        count = len(updates)
        losses = np.fromiter(in_parallel(loss, range(count), round.workers), float)
        kept = lowest(suspicion(losses, updates, self.penalty), count - self.attackers(count))
        return Outcome(weighted_mean(updates, kept), verdicts_of(kept, "low descent"))


def suspicion(losses: Floats, updates: Floats, penalty: float) -> Floats:
    """(n,), (n, d) -> (n,). The paper's descent score is the global model's loss less this."""
    return np.asarray(losses + penalty * norms(updates).astype(float) ** 2)
