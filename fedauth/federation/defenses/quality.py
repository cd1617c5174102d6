"""The proof of quality: fedauth's gate, after Xiong et al., Privacy Enhanced Mobile User
Authentication Method Using Motion Sensors.

Each update is judged alone, against limits that come from the requester's own data. So the
verdicts do not depend on how many devices attack, and its only memory is the chain's trust.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from fedauth.federation.defenses.base import Defense, Outcome, Round, Verdict
from fedauth.federation.validation import Inspection, unit

_BLOCK = 512  # fingerprints compared at a time


class ProofOfQuality(Defense):
    """Pay the updates that pass every check of the exam, once each, and average them clipped."""

    clip: float = Field(2, gt=0)
    """The most that an update weighs, in median lengths of the requester's own updates."""

    def aggregate(self, round: Round) -> Outcome:
        verdicts = self.judge(round)
        valid = [verdict.valid for verdict in verdicts]
        longest = self.clip * round.usual_length(valid) if any(valid) else 0
        return Outcome(round.mean(valid, longest=longest), verdicts)

    def judge(self, round: Round) -> list[Verdict]:
        """Return a verdict for each update."""
        inspections = [*round.each(round.exam.inspect)]
        verdicts = [*map(_verdict, inspections)]
        for index in _copies(round, inspections):
            verdicts[index] = replace(verdicts[index], valid=False, reason="copy")
        return verdicts


def _verdict(inspection: Inspection) -> Verdict:
    failed, mae = inspection.failed, inspection.checks[0].value
    return Verdict(False, failed.reason, mae) if failed else Verdict(True, mae=mae)


def _copies(round: Round, inspections: Sequence[Inspection]) -> Iterator[int]:
    """Of valid updates that are alike, the most trusted is the original. Lots break a tie."""
    valid = [index for index, found in enumerate(inspections) if not found.failed]
    ranked = sorted(round.rng.permutation(valid).tolist(), key=lambda index: -round.trust[index])
    prints = np.array([unit(inspections[index].fingerprint) for index in ranked], np.float32)
    for start in range(0, len(ranked), _BLOCK):
        alike = prints[start:][:_BLOCK] @ prints[: start + _BLOCK].T > round.exam.copy_cosine
        yield from (
            ranked[start + i] for i in np.flatnonzero(np.tril(alike, start - 1).any(axis=1))
        )
