"""What devices and trustees sign, as EIP-712 typed data, and what the chain records of it.

A device needs nothing else of this package, so this module imports no chain client.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from eth_abi.exceptions import EncodingError
from eth_account.messages import SignableMessage, encode_typed_data
from eth_hash.auto import keccak

from fedauth.errors import InputError, SignatureError
from fedauth.identity import DeviceKey, Wallet, identity_bytes, sign, verify, verify_identity
from fedauth.ledger.structs import folds, pack_record
from fedauth.ledger.terms import ONE

_CLAIM_TYPE = keccak(
    b"Claim(uint64 round,bytes16 identity,address account,bytes32 parentHash,"
    b"bytes32 updateHash,uint64 time)"
)
_FIELDS = {
    "Enrolment": {"identity": "bytes16", "account": "address", "publicPart": "bytes"},
    "Approval": {"round": "uint64", "evidence": "bytes32", "records": "bytes32"},
}


@dataclass(frozen=True)
class Domain:
    """The one contract, on the one chain, for which a signature counts."""

    chain_id: int
    contract: str

    @cached_property
    def separator(self) -> bytes:
        return _encode(self, "Approval", 0, bytes(32), bytes(32)).header


@dataclass(frozen=True)
class Claim:
    """A device's statement that it made this update from this parent model, at this Unix time."""

    round: int
    identity: str
    account: str
    parent_hash: bytes
    update_hash: bytes
    time: int


@dataclass(frozen=True)
class Record:
    """A signed claim and the requester's verdict. An MAE that was not measured is infinite."""

    claim: Claim
    signature: bytes
    mae: float
    valid: bool
    grade: int = 0
    """A coarse quality, from 0 for the least or none measured, to 15."""
    weight: int = ONE
    """Millionths of an equal share. An invalid record earns nothing, whatever its weight."""


@dataclass(frozen=True)
class Entry:
    """A record as the chain holds it: the paper's eight fields, then the proof of its origin."""

    round: int
    identity: str
    update_hash: bytes
    mae: float
    valid: bool
    reward: int
    trust: float
    time: int
    account: str
    parent_hash: bytes
    signature: bytes
    grade: int = 0
    weight: int = ONE

    @property
    def record(self) -> Record:
        return Record(self.claim, self.signature, self.mae, self.valid, self.grade, self.weight)

    @property
    def claim(self) -> Claim:
        return Claim(
            self.round, self.identity, self.account, self.parent_hash, self.update_hash, self.time
        )


@dataclass(frozen=True)
class Enrolment:
    """A key's consent to stand for an identity in one task."""

    identity: str
    account: str
    public_part: bytes
    signature: bytes


@dataclass(frozen=True)
class Approval:
    """The trustees' word on a round's records, signed in the order that the terms name them.

    `evidence` is 32 bytes that they vouch for too. A task without trustees may log it unsigned.
    """

    evidence: bytes
    signatures: tuple[bytes, ...] = ()


def approve(
    number: int, records: Sequence[Record], evidence: bytes, domain: Domain, wallet: Wallet
) -> bytes:
    """Return a trustee's 65-byte signature of all of a round's records, in this order."""
    return wallet.sign(_approval_digest(number, records, evidence, domain))


def sign_claim(claim: Claim, domain: Domain, key: DeviceKey) -> bytes:
    """Return the 65-byte signature of a claim."""
    return sign(_claim_digest(claim, domain), key)


def verify_claim(claim: Claim, domain: Domain, signature: bytes) -> None:
    """Raise unless `claim.account` signed the claim. Whether it is enrolled, the ledger knows."""
    verify(_claim_digest(claim, domain), signature, claim.account)


def sign_enrolment(key: DeviceKey, domain: Domain) -> Enrolment:
    """Consent to take part in a task."""
    digest = _enrolment_digest(key.identity, key.account, key.public_part, domain)
    return Enrolment(key.identity, key.account, key.public_part, sign(digest, key))


def verify_enrolment(enrolment: Enrolment, domain: Domain, centre_key: bytes) -> None:
    """Raise unless the centre issued the key to this identity, and the key signed for this task."""
    signed = enrolment.identity, enrolment.account, enrolment.public_part
    verify_identity(centre_key, enrolment.identity, enrolment.public_part, enrolment.account)
    verify(_enrolment_digest(*signed, domain), enrolment.signature, enrolment.account)


def _claim_digest(claim: Claim, domain: Domain) -> bytes:
    """Each update needs this twice, and eth-account takes eight times as long over it."""
    try:
        words = [
            claim.round.to_bytes(8).rjust(32, b"\0"),
            identity_bytes(claim.identity).ljust(32, b"\0"),
            bytes(12) + bytes.fromhex(claim.account.removeprefix("0x")),
            claim.parent_hash,
            claim.update_hash,
            claim.time.to_bytes(8).rjust(32, b"\0"),
        ]
    except (InputError, OverflowError, ValueError) as error:
        raise SignatureError(f"the claim is malformed: {error}") from None
    if any(len(word) != 32 for word in words):
        raise SignatureError("the claim is malformed: a hash or the account has the wrong length")
    return _digest(domain, keccak(_CLAIM_TYPE + b"".join(words)))


def _enrolment_digest(identity: str, account: str, public_part: bytes, domain: Domain) -> bytes:
    return _typed_digest(domain, "Enrolment", identity_bytes(identity), account, public_part)


def _approval_digest(
    number: int, records: Sequence[Record], evidence: bytes, domain: Domain
) -> bytes:
    if len(evidence) != 32:
        raise SignatureError(f"the evidence has {len(evidence)} bytes, not 32")
    folded = folds([pack_record(record) for record in records])[0]
    return _typed_digest(domain, "Approval", number, evidence, folded)


def _typed_digest(domain: Domain, kind: str, *values: object) -> bytes:
    return _digest(domain, _encode(domain, kind, *values).body)


def _encode(domain: Domain, kind: str, *values: object) -> SignableMessage:
    fields = _FIELDS[kind]
    place = {"chainId": domain.chain_id, "verifyingContract": domain.contract.lower()}
    types = {kind: [{"name": name, "type": type_} for name, type_ in fields.items()]}
    message = dict(zip(fields, values, strict=True))
    try:
        return encode_typed_data({"name": "fedauth", "version": "1", **place}, types, message)
    except EncodingError:
        raise SignatureError(f"the {kind.lower()} is malformed") from None


def _digest(domain: Domain, message_hash: bytes) -> bytes:
    return keccak(b"\x19\x01" + domain.separator + message_hash)
