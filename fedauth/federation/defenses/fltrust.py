"""FLTrust (Cao et al., Byzantine-robust Federated Learning via Trust Bootstrapping)."""

import numpy as np
from pydantic import Field

from fedauth.errors import NotApplicableError
from fedauth.federation.defenses.base import (
    Defense,
    Outcome,
    Round,
    verdicts_of,
    weighted_mean,
)
from fedauth.federation.validation import lengths, unit


class FLTrust(Defense):
    """Weigh each update by its cosine to the requester's own, and give it that one's length."""

    scale: float = Field(1, gt=0)
    """The aggregate's length, in lengths of the requester's update."""

    def aggregate(self, round: Round) -> Outcome:
        if not len(round.exam.references):
            raise NotApplicableError("FLTrust needs a validator that makes reference updates")
        root, directions = round.exam.references.mean(axis=0), unit(round.updates)
        scores = np.maximum(directions @ unit(root), 0)
        aggregate = self.scale * lengths(root) * weighted_mean(directions, scores)
        return Outcome(aggregate, verdicts_of(scores > 0, "against the requester's update"))
