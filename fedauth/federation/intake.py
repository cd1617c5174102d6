"""Step 4 of a round, first half: which replies are authentic, and which are well formed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from flwr.app import RecordDict

from fedauth.arrays import Floats
from fedauth.errors import SignatureError
from fedauth.federation.messages import only_arrays, unverified_claim
from fedauth.federation.weights import Layout, unpack, weights_hash
from fedauth.ledger.records import Claim, Domain, verify_claim
from fedauth.storage import Arrays


@dataclass(frozen=True)
class Submission:
    """An authentic update: the weights that a device trained, and its signed claim to them."""

    claim: Claim
    signature: bytes
    weights: Arrays


@dataclass(frozen=True)
class Refusal:
    """A reply that proves nothing. It stays off the chain and changes nobody's trust."""

    identity: str
    """The one that its node gave at the roll call, which may be a lie."""
    reason: str


@dataclass(frozen=True)
class Intake:
    """What an update must match to count in the open round."""

    domain: Domain
    round: int
    parent_hash: bytes
    accounts: Mapping[str, str]
    """The enrolled account of each selected identity."""

    def admit(
        self, replies: Iterable[tuple[str, RecordDict]]
    ) -> tuple[list[Submission], list[Refusal]]:
        """Keep one authentic update an identity. The order of arrival makes no difference."""
        authentic, refusals = [], []
        for identity, content in replies:
            found = self._authenticate(content)
            if isinstance(found, Submission):
                authentic.append(found)
            else:
                refusals.append(Refusal(identity, found))
        kept: dict[str, Submission] = {}
        for found in sorted(authentic, key=lambda s: (s.claim.identity, s.claim.update_hash)):
            if kept.setdefault(found.claim.identity, found) is not found:
                refusals.append(Refusal(found.claim.identity, "duplicate"))
        return list(kept.values()), sorted(refusals, key=lambda r: (r.identity, r.reason))

    def _authenticate(self, content: RecordDict) -> Submission | str:
        try:
            claim, signature = unverified_claim(content)
        except ValueError:
            return "unsigned"
        try:
            verify_claim(claim, self.domain, signature)
        except SignatureError:
            return "forged"
        if (claim.round, claim.parent_hash) != (self.round, self.parent_hash):
            return "replayed"
        if claim.identity not in self.accounts:
            return "not selected"
        if claim.account != self.accounts[claim.identity]:
            return "forged"
        try:
            weights = unpack(only_arrays(content))
            intact = weights_hash(weights) == claim.update_hash
        except Exception:  # a device chose these bytes, and NumPy's parser raises anything
            return "unreadable"
        return Submission(claim, signature, weights) if intact else "altered"


def difference(weights: Arrays, parent: Floats, layout: Layout) -> Floats | str:
    """Return the update as a flat step from the parent model, or else why it is invalid."""
    if not layout.fits(weights):
        return "misshapen"
    with np.errstate(all="ignore"):
        update = layout.flatten(weights) - parent
        # A length that overflows would turn the aggregate into NaN just as surely.
        return update if np.isfinite(update @ update) else "not finite"
