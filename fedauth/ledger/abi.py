"""The compiled contract: its bytecode, and its calls, logs and errors as bytes."""

import json
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any

from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError, EncodingError
from eth_hash.auto import keccak
from eth_utils.abi import collapse_if_tuple

from fedauth.errors import LedgerError
from fedauth.ledger.chain import Log

_ARTIFACT = json.loads(files("fedauth.ledger").joinpath("artifact.json").read_bytes())
_REASONS = {
    "AccountTaken": "the key of {0} has been enrolled before; issue a new one",
    "AlreadyRecorded": "device {0} already has a record in round {1}",
    "IdentityTaken": "device {0} is already enrolled; rotate its key instead",
    "InvalidTerms": "{0} seats, {1} wei a round and forgetting of {2} millionths are not valid",
    "KeyNotActive": "the key of {0} is not enrolled, or was revoked",
    "NotNextRound": "round {0} does not follow round {1}",
    "NotRequester": "{0} is not the task's requester",
    "NothingOwed": "{0} is owed nothing",
    "RoundInProgress": "round {0} is in progress; try again when it has finished",
    "RoundNotOpen": "round {0} is not open",
    "TaskIsClosed": "the task is closed",
    "TooManyValid": "{0} valid updates do not fit in {1} seats",
    "Underfunded": "a round takes {1} wei, and the budget has only {0} left",
    "UnknownIdentity": "device {0} is not enrolled",
    "WrongParent": "the parent model {0} is not the last round's result, {1}",
    "WrongSigner": "a signature was not made by {0} for this contract, round and parent model",
    "ZeroIdentity": "an identity of all zeros is not allowed",
}


@dataclass(frozen=True)
class Event:
    """A decoded log. Indexed values come first; a struct is a tuple."""

    name: str
    values: tuple[Any, ...]
    log: Log


@dataclass(frozen=True)
class _Element:
    """A function, event or error."""

    name: str
    inputs: list[Any]
    outputs: list[Any]

    @cached_property
    def types(self) -> list[str]:
        return [collapse_if_tuple(field) for field in self.inputs]

    @cached_property
    def types_as_logged(self) -> tuple[list[str], list[str]]:
        indexed = [collapse_if_tuple(field) for field in self.inputs if field["indexed"]]
        return indexed, [collapse_if_tuple(field) for field in self.inputs if not field["indexed"]]

    @cached_property
    def hash(self) -> bytes:
        return keccak(f"{self.name}({','.join(self.types)})".encode())

    def encode(self, values: tuple[Any, ...]) -> bytes:
        try:
            return encode(self.types, values)
        except EncodingError:
            raise LedgerError(f"{self.name}: a value does not fit the contract's types") from None


def _elements(kind: str) -> list[_Element]:
    found = [element for element in _ARTIFACT["abi"] if element["type"] == kind]
    return [_Element(e.get("name", kind), e["inputs"], e.get("outputs", [])) for e in found]


[_CONSTRUCTOR] = _elements("constructor")
_FUNCTIONS = {function.name: function for function in _elements("function")}
_EVENTS = {event.hash: event for event in _elements("event")}
_ERRORS = {error.hash[:4]: error for error in _elements("error")}


def encode_creation(*arguments: Any) -> bytes:
    """Return the data of the transaction that deploys the contract."""
    return bytes.fromhex(_ARTIFACT["bytecode"]) + _CONSTRUCTOR.encode(arguments)


def encode_call(function: str, *arguments: Any) -> bytes:
    return _FUNCTIONS[function].hash[:4] + _FUNCTIONS[function].encode(arguments)


def decode_result(function: str, data: bytes) -> tuple[Any, ...]:
    try:
        return decode([collapse_if_tuple(field) for field in _FUNCTIONS[function].outputs], data)
    except DecodingError:
        raise LedgerError(f"the answer to {function}() is not a fedauth contract's") from None


def decode_log(log: Log) -> Event:
    try:
        event = _EVENTS[log.topics[:32]]
        indexed, plain = event.types_as_logged
        return Event(event.name, decode(indexed, log.topics[32:]) + decode(plain, log.data), log)
    except (KeyError, DecodingError):
        raise LedgerError(f"a log in block {log.block} is not a fedauth contract's") from None


def explain(revert_data: bytes) -> str:
    """Put the contract's reason for a revert into words."""
    try:
        error = _ERRORS[revert_data[:4]]
        decoded = decode(error.types, revert_data[4:])
    except (KeyError, DecodingError):
        return f"it reverted with 0x{revert_data.hex()}"
    values = [value.hex() if isinstance(value, bytes) else value for value in decoded]
    return _REASONS.get(error.name, error.name).format(*values)
