"""The geometric median, by smoothed Weiszfeld steps (Pillutla et al., Robust Aggregation for
Federated Learning)."""

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.federation.defenses.base import Outcome, Round, weighted_mean
from fedauth.federation.defenses.rule import Rule, squared_distances


class GeometricMedian(Rule):
    iterations: int = Field(100, ge=1)

    def combine(self, updates: Floats, round: Round) -> Outcome:
        # The estimate is always a weighted mean of the updates, so their distances are enough.
        distances = squared_distances(updates)
        weights = np.full(len(updates), 1 / len(updates))
        for _ in range(self.iterations):
            to_estimate = distances @ weights - weights @ distances @ weights / 2
            weights = 1 / np.sqrt(np.maximum(to_estimate, 1e-12))
            weights /= weights.sum()
        return Outcome(weighted_mean(updates, weights))
