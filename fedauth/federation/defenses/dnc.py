"""Divide and conquer (Shejwalkar and Houmansadr, Manipulating the Byzantine)."""

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.federation.defenses.base import Outcome, Round, verdicts_of, weighted_mean
from fedauth.federation.defenses.rule import Tolerant


class DivideAndConquer(Tolerant):
    """Drop the f updates that lie furthest along the main axis of a sample of coordinates."""

    coordinates: int = Field(10_000, ge=1)
    iterations: int = Field(1, ge=1)

    def combine(self, updates: Floats, round: Round) -> Outcome:
        count, width = updates.shape
        kept = np.ones(count, bool)
        for _ in range(self.iterations):
            columns = round.rng.choice(width, min(width, self.coordinates), replace=False)
            sample = updates[:, columns].astype(float)
            sample -= sample.mean(axis=0)
            # The Gram matrix's top eigenvector is proportional to the projections on that axis.
            scores = np.linalg.eigh(sample @ sample.T).eigenvectors[:, -1] ** 2
            kept[np.argsort(-scores, kind="stable")[: self.attackers(count)]] = False
        return Outcome(weighted_mean(updates, kept), verdicts_of(kept, "outlier"))
