"""Centered clipping (Karimireddy et al., Learning from History for Byzantine Robust
Optimization)."""

import numpy as np
from pydantic import Field

from fedauth.federation.defenses.base import Defense, Outcome, Round, shrinkage


class CenteredClipping(Defense):
    """From the last aggregate, move by the mean of each update's clipped offset."""

    radius: float = Field(2, gt=0)
    """In median lengths of the requester's own updates."""
    iterations: int = Field(1, ge=1)

    def aggregate(self, round: Round) -> Outcome:
        centre = round.state.get("centre", np.zeros_like(round.parent))
        for _ in range(self.iterations):
            offsets = round.updates - centre
            weights = shrinkage(offsets, self.radius * round.usual_length()) / len(offsets)
            centre = centre + weights @ offsets
        return Outcome(centre, state={"centre": centre})
