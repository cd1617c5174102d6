"""A defense of your own.

fedauth simulate --defense "my_defense.py:ShortOnly(limit=5)"
"""

import numpy as np

from fedauth.federation.defenses import Defense, Outcome, Round, Verdict


class ShortOnly(Defense):
    """Pay and average the updates that are not much longer than the requester's own."""

    limit: float = 10.0

    def aggregate(self, round: Round) -> Outcome:
        short = np.linalg.norm(round.updates, axis=1) <= self.limit * round.usual_length()
        verdicts = [Verdict(True) if ok else Verdict(False, "too long") for ok in short]
        return Outcome(round.updates[short].sum(axis=0) / max(1, short.sum()), verdicts)
