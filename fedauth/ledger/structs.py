"""Records and enrolments to and from the contract's structs."""

import math
from typing import Any

from eth_utils.address import to_checksum_address

from fedauth.errors import LedgerError, SignatureError
from fedauth.identity import identity_bytes
from fedauth.ledger.abi import Event
from fedauth.ledger.records import Enrolment, Entry, Record
from fedauth.ledger.terms import ONE

MAE_UNIT = 10**9
UNMEASURED = 2**64 - 1

Struct = tuple[Any, ...]


def pack_record(record: Record) -> Struct:
    claim, signature = record.claim, _compact(record.signature)
    mae = pack_mae(record.mae)
    return claim.account.lower(), claim.update_hash, claim.time, signature, mae, bool(record.valid)


def unpack_entry(event: Event, parent_hash: bytes) -> Entry:
    identity, number, record, reward, trust = event.values
    account, update_hash, time, signature, mae, valid = record
    return Entry(
        round=number,
        identity=identity.hex(),
        update_hash=update_hash,
        mae=math.inf if mae == UNMEASURED else mae / MAE_UNIT,
        valid=valid,
        reward=reward,
        trust=trust / ONE,
        time=time,
        account=to_checksum_address(account),
        parent_hash=parent_hash,
        signature=_expand(*signature),
    )


def pack_enrolment(enrolment: Enrolment) -> Struct:
    identity, signature = identity_bytes(enrolment.identity), _compact(enrolment.signature)
    return identity, enrolment.account.lower(), enrolment.public_part, signature


def unpack_enrolment(struct: Struct) -> Enrolment:
    identity, account, public_part, signature = struct
    return Enrolment(identity.hex(), to_checksum_address(account), public_part, _expand(*signature))


def pack_mae(mae: float) -> int:
    """Return billionths. What is too large for them, or not a number, counts as unmeasured."""
    if mae < 0:
        raise LedgerError(f"an MAE cannot be negative, as {mae} is")
    scaled = float(mae) * MAE_UNIT
    return round(scaled) if scaled < UNMEASURED else UNMEASURED


def _compact(signature: bytes) -> tuple[bytes, bytes]:
    """ERC-2098: `v` moves into the top bit of `s`, which a low `s` leaves free."""
    if len(signature) != 65 or signature[64] not in (27, 28) or signature[32] >> 7:
        raise SignatureError("the signature is malformed")
    return signature[:32], bytes([signature[32] | (signature[64] - 27) << 7]) + signature[33:64]


def _expand(r: bytes, vs: bytes) -> bytes:
    return r + bytes([vs[0] & 0x7F]) + vs[1:] + bytes([27 + (vs[0] >> 7)])
