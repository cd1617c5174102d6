"""The proof of quality: fedauth's gate, after Xiong et al., Privacy Enhanced Mobile User
Authentication Method Using Motion Sensors.

Each update is judged alone, against limits that come from the requester's own data. So the
verdicts do not depend on how many devices attack, and its only memory is the chain's trust.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from fedauth.federation.defenses.base import Defense, Outcome, Round, Verdict, shrinkage
from fedauth.federation.validation import Check, unit


class ProofOfQuality(Defense):
    """Pay the updates that pass every check of the exam, once each, and average them clipped."""

    clip: float = Field(2, gt=0)
    """The most that an update weighs, in median lengths of the requester's own updates."""

    def aggregate(self, round: Round) -> Outcome:
        verdicts = self.judge(round)
        valid = np.array([verdict.valid for verdict in verdicts])
        if not valid.any():
            return Outcome(np.zeros_like(round.parent), verdicts)
        weights = valid * shrinkage(round.updates, self.clip * round.usual_length(valid))
        return Outcome(weights @ round.updates / int(valid.sum()), verdicts)

    def judge(self, round: Round) -> list[Verdict]:
        """Return a verdict for each update."""
        verdicts = list(
            map(_verdict, map(round.exam.checks, round.updates, round.senders, round.trust))
        )
        for index in _copies(round, [i for i, verdict in enumerate(verdicts) if verdict.valid]):
            verdicts[index] = replace(verdicts[index], valid=False, reason="copy")
        return verdicts


def _verdict(checks: Sequence[Check]) -> Verdict:
    failed = next((check for check in checks if not check.passed), None)
    if failed:
        return Verdict(False, failed.reason, checks[0].value)
    return Verdict(True, mae=checks[0].value)


def _copies(round: Round, candidates: list[int]) -> list[int]:
    """Of updates that are alike, the most trusted sender's is the original. Lots break a tie."""
    if len(candidates) < 2:
        return []
    ranked = sorted(
        round.rng.permutation(candidates).tolist(), key=lambda index: -round.trust[index]
    )
    prints = unit(np.stack([round.exam.fingerprint(round.updates[index]) for index in ranked]))
    alike = np.tril(prints @ prints.T > round.exam.copy_cosine, k=-1)
    return [index for index, earlier in zip(ranked, alike, strict=True) if earlier.any()]
