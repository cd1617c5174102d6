"""FLTrust (Cao et al., Byzantine-robust Federated Learning via Trust Bootstrapping)."""

import numpy as np
from pydantic import Field

from fedauth.errors import NotApplicableError
from fedauth.federation.defenses.base import Defense, Outcome, Round, verdicts_of, weighted_mean
from fedauth.federation.validation import norms, unit


class FLTrust(Defense):
    """Weigh each update by its cosine to the requester's own, the root, and give it that norm."""

    scale: float = Field(1, gt=0)
    """The paper's global learning rate, by which the aggregate is multiplied."""

    def aggregate(self, round: Round) -> Outcome:
        if (root := round.exam.root) is None:
            raise NotApplicableError(
                "FLTrust needs a root update, trained on the requester's data as a device trains "
                "on its own, and this task has none"
            )
        directions = unit(round.updates)
        scores = np.maximum(directions @ unit(root), 0)
        aggregate = self.scale * norms(root) * weighted_mean(directions, scores)
        return Outcome(aggregate, verdicts_of(scores > 0, "against the requester's update"))
