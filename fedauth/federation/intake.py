"""Step 4 of a round, first half: which replies are authentic."""

from collections.abc import Mapping
from dataclasses import dataclass

from flwr.app import RecordDict

from fedauth.errors import SignatureError
from fedauth.federation.messages import only_arrays, unverified_claim, unverified_envelope
from fedauth.federation.sealing.envelope import Envelope
from fedauth.federation.spool import Spool
from fedauth.federation.weights import unpack, weights_hash
from fedauth.ledger.records import Claim, Domain, verify_claim
from fedauth.storage import Arrays

_SLACK = 2**20  # bytes


@dataclass(frozen=True)
class Submission:
    """A device's signed claim to the weights that it trained."""

    claim: Claim
    signature: bytes
    envelope: Envelope | None = None
    """If they are sealed."""


@dataclass(frozen=True, order=True)
class Refusal:
    """A reply that proves nothing. It stays off the chain and changes nobody's trust."""

    identity: str
    """The one that its node gave at the roll call, which may be a lie."""
    reason: str


@dataclass(frozen=True)
class Expectation:
    """What an update must match to count in the open round."""

    domain: Domain
    round: int
    parent_hash: bytes
    accounts: Mapping[str, str]
    """The enrolled account of each selected identity."""
    largest: int
    """The bytes of an update as it travels."""
    sealed: bool = False

    def authenticate(self, content: RecordDict) -> tuple[Submission, Arrays] | str:
        """Return a reply's claim and weights, or else why it proves nothing."""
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
        sent = (
            array.data for record in content.array_records.values() for array in record.values()
        )
        if sum(map(len, sent)) > 2 * self.largest + _SLACK:  # or it could fill the disk
            return "oversized"
        try:
            weights = unpack(only_arrays(content), copy=False)
            envelope = unverified_envelope(content) if self.sealed else None
            found = envelope.update_hash if envelope else weights_hash(weights)
            if envelope:
                envelope.verify(claim)
            intact = found == claim.update_hash and (not envelope or envelope.holds(weights))
        except SignatureError:
            return "forged"
        except Exception:  # a device chose these bytes, and NumPy's parser raises anything
            return "unreadable"
        return (Submission(claim, signature, envelope), weights) if intact else "altered"


class Intake:
    """Keeps one authentic update an identity. The order of arrival makes no difference."""

    def __init__(self, expected: Expectation, spool: Spool) -> None:
        self.expected, self.spool = expected, spool
        self.submissions: dict[str, Submission] = {}
        self.refusals: list[Refusal] = []

    def admit(self, alleged: str, content: RecordDict) -> None:
        """Take a reply from a node that gave the identity `alleged`."""
        found = self.expected.authenticate(content)
        if isinstance(found, str):
            self.refusals.append(Refusal(alleged, found))
            return
        submission, weights = found
        identity = submission.claim.identity
        if earlier := self.submissions.get(identity):
            self.refusals.append(Refusal(identity, "duplicate"))
            if earlier.claim.update_hash <= submission.claim.update_hash:
                return
        self.submissions[identity], self.spool[identity] = submission, weights
