"""The compiled contract and its released versions: their calls, logs and errors as bytes.

web3's contract objects do this too, but take several times as long over a round's records.
"""

import hashlib
import json
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError, EncodingError
from eth_utils.abi import (
    collapse_if_tuple,
    event_abi_to_log_topic,
    function_abi_to_4byte_selector,
    get_abi_input_types,
    get_abi_output_types,
)

from fedauth.errors import LedgerError
from fedauth.ledger.chain import Log
from fedauth.ledger.reasons import REASONS

VERSION = 2
"""Of the contract that this fedauth deploys. Version 1 is that of fedauth 0.1.0."""
TAG_BYTES = 16
"""The length of what tells two deployments of the same terms apart. The contract ignores it."""

_ARTIFACTS = {
    version: json.loads(files("fedauth.ledger").joinpath(name).read_bytes())
    for version, name in {1: "artifact_v1.json", VERSION: "artifact.json"}.items()
}
_BYTECODE = bytes.fromhex(_ARTIFACTS[VERSION]["bytecode"])
_CODE_HASHES = {
    1: _ARTIFACTS[1]["bytecode_sha256"],
    VERSION: hashlib.sha256(_BYTECODE).hexdigest(),
}


@dataclass(frozen=True)
class Event:
    """A decoded log. Indexed values come first; a struct is a tuple."""

    name: str
    values: tuple[Any, ...]
    log: Log
    version: int
    """The latest version of the contract that logs it in this form."""


def _elements(*kinds: str) -> list[tuple[int, Any]]:
    found = ((v, element) for v, artifact in _ARTIFACTS.items() for element in artifact["abi"])
    return [(version, element) for version, element in found if element["type"] in kinds]


def _logged_types(event: Any, *, indexed: bool) -> list[str]:
    return [collapse_if_tuple(field) for field in event["inputs"] if field["indexed"] == indexed]


_FUNCTIONS = {(v, f.get("name")): f for v, f in _elements("function", "constructor")}
_ERRORS = {function_abi_to_4byte_selector(error): error for _, error in _elements("error")}
_EVENTS = {
    event_abi_to_log_topic(event): (
        event["name"],
        _logged_types(event, indexed=True),
        _logged_types(event, indexed=False),
        version,
    )
    for version, event in _elements("event")
}


def encode_creation(terms: tuple[Any, ...]) -> bytes:
    """Return the data of the transaction that deploys the contract. A tag may follow it."""
    return _BYTECODE + _encode(_FUNCTIONS[VERSION, None], (terms,))


def is_creation(code: bytes, version: int, terms: tuple[Any, ...]) -> bool:
    """Say whether `code` deploys that version of the contract, with these terms."""
    arguments = _encode(_FUNCTIONS[version, None], (terms,))
    return any(
        untagged.endswith(arguments)
        and hashlib.sha256(untagged[: -len(arguments)]).hexdigest() == _CODE_HASHES[version]
        for untagged in (code, code[:-TAG_BYTES])
    )


def encode_call(name: str, *arguments: Any, version: int = VERSION) -> bytes:
    function = _FUNCTIONS[version, name]
    return function_abi_to_4byte_selector(function) + _encode(function, arguments)


def decode_result(name: str, data: bytes) -> tuple[Any, ...]:
    try:
        return decode(get_abi_output_types(_FUNCTIONS[VERSION, name]), data)
    except DecodingError:
        raise LedgerError(f"the answer to {name}() is not a fedauth contract's") from None


def decode_log(log: Log) -> Event:
    try:
        name, indexed, plain, version = _EVENTS[log.topics[:32]]
        return Event(name, decode(indexed, log.topics[32:]) + decode(plain, log.data), log, version)
    except KeyError, DecodingError:
        raise LedgerError(f"a log in block {log.block} is not a fedauth contract's") from None


def explain(revert_data: bytes) -> str:
    """Put the contract's reason for a revert into words."""
    try:
        error = _ERRORS[revert_data[:4]]
        decoded = decode(get_abi_input_types(error), revert_data[4:])
    except KeyError, DecodingError:
        return f"it reverted with 0x{revert_data.hex()}"
    values = [value.hex() if isinstance(value, bytes) else value for value in decoded]
    return str(REASONS.get(error["name"], error["name"]).format(*values))


def _encode(function: Any, values: tuple[Any, ...]) -> bytes:
    try:
        return encode(get_abi_input_types(function), values)
    except EncodingError:
        name = function.get("name", "the terms")
        raise LedgerError(f"{name}: a value does not fit the contract's types") from None
