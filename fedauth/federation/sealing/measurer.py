"""What a trustee works out from one update. It needs no other, so any worker can do it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fedauth.arrays import is_vector
from fedauth.errors import RefusedError
from fedauth.federation.intake import Submission
from fedauth.federation.sealing.encoding import Frame
from fedauth.federation.sealing.envelope import context_of
from fedauth.federation.sealing.grading import INCONSISTENT, WRAPS
from fedauth.federation.sealing.keys import TrusteeKey
from fedauth.federation.sealing.register import fingerprint
from fedauth.ledger.records import Domain
from fedauth.sharing.circuit import Circuit, Table
from fedauth.sharing.ranges import RangeCheck
from fedauth.sharing.ring import Ring
from fedauth.sharing.shares import FIRST, Holding, commitment, expand

Sent = Ring | Callable[[], Ring] | None
"""A device's last share, or what reads it. Only the second trustee is sent one."""


@dataclass(frozen=True)
class MeasuredUpdate:
    holding: Holding
    tests: Table
    """This trustee's shares of its own tests."""
    fingerprint: int
    """Its share of that of the device's code."""
    seed: bytes
    """Of the share that the requester lacks."""


@dataclass(frozen=True, kw_only=True)
class Measurer:
    """One trustee's means of measuring in one round."""

    key: TrusteeKey
    party: int
    domain: Domain
    frame: Frame
    circuit: Circuit
    range_check: RangeCheck
    code_seed: bytes

    def __call__(self, update: tuple[Submission, Sent]) -> MeasuredUpdate:
        (submission, sent), size, first = update, self.frame.size, self.party == FIRST
        share = sent() if callable(sent) else sent
        claim, envelope = submission.claim, submission.envelope
        assert envelope
        if not first and (share is None or commitment(share) != envelope.commitments[2]):
            raise RefusedError(f"the share of {claim.identity} is not the one that it signed")
        context = context_of(self.domain, claim.round, claim.identity, self.frame)
        seeds = envelope.seeds(self.party, self.key.private, context)
        fits = share is None or is_vector(share, size, np.uint64)
        # After a fault, the row is worked out from shares of nothing, and flagged.
        held = [*seeds, share][:2] if seeds and fits else [bytes(32)] * 2
        own, following = (expand(each, size) for each in held)  # type: ignore[arg-type]
        both = own + following
        half = both if first else following
        tests = {
            INCONSISTENT: np.array([not (seeds and fits)], np.uint64),
            WRAPS: self.range_check(half),
        }
        return MeasuredUpdate(
            Holding.of(self.circuit, both, own),
            tests,
            fingerprint(half[: self.frame.code_size], self.code_seed),
            seeds[-1] if seeds else b"",
        )
