"""What fedauth adds to Flower's messages."""

from dataclasses import asdict
from typing import cast

from flwr.app import ArrayRecord, ConfigRecord, RecordDict
from pydantic import TypeAdapter

from fedauth.federation.sealing.envelope import Envelope
from fedauth.identity import DeviceKey
from fedauth.ledger.records import Claim, Domain, sign_claim
from fedauth.sharing.ring import subkey

ROLL_CALL = "roll_call"  # the action of a query message, and the record in its reply
ARRAYS, CONFIG = "arrays", "config"  # the records that Flower's own strategies send
ROUND = "server-round"
SELECTED = "selected"  # in the config: the round's identities, as one string
CLAIM, ENVELOPE = "fedauth.claim", "fedauth.envelope"
UPDATE = "update"  # the one array of an open update in fixed point
CODE = "fedauth.code"  # the array that goes with a whole local model, in a task with codes

_CLAIM, _ENVELOPE = TypeAdapter(Claim), TypeAdapter(Envelope)


def roll_call_digest(domain: Domain, number: int, node: int) -> bytes:
    """Return what a device signs to say that it is available, at this node."""
    return subkey(b"fedauth roll call", domain.separator, number, node)


def attach_envelope(content: RecordDict, envelope: Envelope) -> None:
    lists = {"commitments": [*envelope.commitments], "boxes": [*envelope.boxes]}
    content[ENVELOPE] = ConfigRecord({**lists, "signature": envelope.signature})


def unverified_envelope(content: RecordDict) -> Envelope:
    """Raise `ValueError` if a reply's envelope is missing or malformed."""
    return _ENVELOPE.validate_python(dict(content.config_records.get(ENVELOPE, {})))


def attach_claim(content: RecordDict, claim: Claim, domain: Domain, key: DeviceKey) -> None:
    """Sign a claim, and add it to a reply."""
    content[CLAIM] = ConfigRecord({**asdict(claim), "signature": sign_claim(claim, domain, key)})


def unverified_claim(content: RecordDict) -> tuple[Claim, bytes]:
    """Return a reply's claim and signature. Raise `ValueError` if they are missing or malformed."""
    fields = dict(content.config_records.get(CLAIM, {}))
    if not isinstance(signature := fields.pop("signature", None), bytes):
        raise ValueError("no signature")
    return _CLAIM.validate_python(fields), signature


def only_arrays(content: RecordDict) -> ArrayRecord:
    """Return the one set of weights in a message. Raise `ValueError` unless there is just one."""
    if len(records := content.array_records) != 1:
        raise ValueError(
            f"a message may hold one ArrayRecord, the model, but this holds {sorted(records)}; "
            "put anything else in a ConfigRecord or a MetricRecord"
        )
    return next(iter(records.values()))


def round_of(content: RecordDict) -> int:
    """Return the round that a requester's message is about."""
    return cast(int, content.config_records[CONFIG][ROUND])
