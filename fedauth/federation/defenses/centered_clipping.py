"""Centered clipping (Karimireddy et al., Learning from History for Byzantine Robust
Optimization)."""

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.federation.defenses.base import Defense, Outcome, Round, shrinkage


class CenteredClipping(Defense):
    """From the last aggregate, move by the mean of each update's clipped offset."""

    radius: float = Field(2, gt=0)
    """In median norms of the requester's own updates."""
    iterations: int = Field(1, ge=1)
    momentum: float = Field(0, ge=0, lt=1)
    """The paper's worker momentum, which here the requester keeps: a vector for each device."""

    def aggregate(self, round: Round) -> Outcome:
        updates, state = round.updates, dict(round.state)
        if self.momentum:
            pairs = zip(round.senders, updates, strict=True)
            updates = np.stack([u + self.momentum * (state.get(s, u) - u) for s, u in pairs])
            state |= zip(round.senders, updates, strict=True)
        centre = state.get("centre", np.zeros_like(round.parent))
        radius = self.radius * round.usual_length()
        for _ in range(self.iterations):
            centre = centre + _mean_within(updates - centre, radius)
        return Outcome(centre, state=state | {"centre": centre})


def _mean_within(offsets: Floats, radius: float) -> Floats:
    """(n, d) -> (d,), with each row's norm cut down to `radius` first."""
    return (shrinkage(offsets, radius) / len(offsets)) @ offsets
