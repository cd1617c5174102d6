"""Terms, records and enrolments as the contract's structs."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

from eth_abi.abi import encode
from eth_abi.exceptions import EncodingError
from eth_hash.auto import keccak

from fedauth.errors import LedgerError, SignatureError
from fedauth.identity import identity_bytes
from fedauth.ledger.terms import Terms

if TYPE_CHECKING:
    from fedauth.ledger.records import Enrolment, Record

MAE_UNIT = 10**9
UNMEASURED = 2**64 - 1
NOTHING = bytes(32)
"""The fold of no records, and the evidence of a round that has none."""
_RECORD = "(bytes16,address,bytes32,uint64,(bytes32,bytes32),uint64,bool,uint8,uint32)"

Struct = tuple[Any, ...]


def pack_terms(terms: Terms, version: int) -> Struct:
    return astuple(terms)[:6] if version == 1 else astuple(terms)


def pack_record(record: Record) -> Struct:
    claim = record.claim
    signed = identity_bytes(claim.identity), claim.account.lower(), claim.update_hash, claim.time
    verdict = pack_mae(record.mae), bool(record.valid), int(record.grade), int(record.weight)
    return *signed, pack_signature(record.signature), *verdict


def folds(records: Sequence[Struct]) -> list[bytes]:
    """Return the fold of `records[i:]` for each `i`, up to the empty list."""
    found = [NOTHING]
    try:
        for record in reversed(records):
            found.append(keccak(encode([_RECORD, "bytes32"], [record, found[-1]])))
    except EncodingError:
        raise LedgerError("a value of a record does not fit the contract's types") from None
    return found[::-1]


def pack_enrolment(enrolment: Enrolment) -> Struct:
    identity, signature = identity_bytes(enrolment.identity), pack_signature(enrolment.signature)
    return identity, enrolment.account.lower(), enrolment.public_part, signature


def pack_mae(mae: float) -> int:
    """Return billionths. What is too large for them, or not a number, counts as unmeasured."""
    if mae < 0:
        raise LedgerError(f"an MAE cannot be negative, as {mae} is")
    scaled = float(mae) * MAE_UNIT
    return round(scaled) if scaled < UNMEASURED else UNMEASURED


def unpack_mae(billionths: int) -> float:
    return math.inf if billionths == UNMEASURED else billionths / MAE_UNIT


def pack_signature(signature: bytes) -> tuple[bytes, bytes]:
    """ERC-2098: `v` moves into the top bit of `s`, which a low `s` leaves free."""
    if len(signature) != 65 or signature[64] not in (27, 28) or signature[32] >> 7:
        raise SignatureError("the signature is malformed")
    return signature[:32], bytes([signature[32] | (signature[64] - 27) << 7]) + signature[33:64]


def unpack_signature(r: bytes, vs: bytes) -> bytes:
    return r + bytes([vs[0] & 0x7F]) + vs[1:] + bytes([27 + (vs[0] >> 7)])
