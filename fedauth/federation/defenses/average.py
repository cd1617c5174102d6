"""Plain federated averaging (McMahan et al., 2017), with and without the paper's own gate."""

import numpy as np
from pydantic import Field

from fedauth.federation.defenses.base import Defense, Outcome, Round, Verdict, weighted_mean


class Average(Defense):
    """No defense. Every device weighs the same: none is asked how much data it has."""

    def aggregate(self, round: Round) -> Outcome:
        return Outcome(round.updates.mean(axis=0))


class MaeThreshold(Defense):
    """Xiong et al.'s rule as written: a local model is valid if its MAE is under a constant."""

    threshold: float = Field(0.05, gt=0)

    def aggregate(self, round: Round) -> Outcome:
        errors = map(round.exam.mae, round.updates, round.senders)
        verdicts = [
            Verdict(True, mae=mae) if mae <= self.threshold else Verdict(False, "high MAE", mae)
            for mae in errors
        ]
        valid = np.array([verdict.valid for verdict in verdicts])
        return Outcome(weighted_mean(round.updates, valid), verdicts)
