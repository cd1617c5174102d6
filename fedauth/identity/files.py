"""Key files, and the request and answer that pass between a device and the key centre.

No function here replaces a file: a lost key cannot be made again.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from coincurve import PrivateKey
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from fedauth.errors import InputError
from fedauth.identity.scheme import DeviceKey, KeyCentre, KeyRequest, PartialKey, SecretValue
from fedauth.identity.vault import read_secret, write_secret
from fedauth.identity.wallet import Wallet
from fedauth.storage import Format, write_atomically

_FORMATS = {
    KeyCentre: Format("key centre", 1),
    SecretValue: Format("secret value", 1),
    DeviceKey: Format("device key", 1),
    Wallet: Format("requester key", 1),
}
_REQUEST = Format("key request", 1)
_PARTIAL = Format("partial key", 1)
_NONCE = bytes(12)  # each partial key is sealed under a key of its own


def write_key[Key: (KeyCentre, SecretValue, DeviceKey, Wallet)](
    path: Path, key: Key, password: str
) -> None:
    """Store a key centre, a secret value, a device's key or a requester's wallet."""
    content = json.dumps(asdict(key), default=bytes.hex).encode()
    write_secret(unused(path), _FORMATS[type(key)], content, password)


def read_key[Key: (KeyCentre, SecretValue, DeviceKey, Wallet)](
    path: Path, kind: type[Key], password: str
) -> Key:
    """Read what `write_key` stored, such as `read_key(path, DeviceKey, password)`."""
    stored = json.loads(read_secret(path, _FORMATS[kind], password))
    binary = {name: bytes.fromhex(text) for name, text in stored.items() if name != "identity"}
    return kind(**stored | binary)


def read_wallet(path: Path, password: str) -> Wallet:
    """Read any key that has an account: a device's or a requester's."""
    try:
        _FORMATS[DeviceKey].read_json(path)
    except InputError:
        return read_key(path, Wallet, password)
    return read_key(path, DeviceKey, password)


def write_request(path: Path, request: KeyRequest) -> None:
    fields = {"identity": request.identity, "commitment": request.commitment.hex()}
    _REQUEST.write_json(unused(path), fields)


def read_request(path: Path) -> KeyRequest:
    fields = _REQUEST.read_json(path)
    with parsing(path):
        return KeyRequest(str(fields["identity"]), bytes.fromhex(fields["commitment"]))


def write_partial(path: Path, partial: PartialKey, request: KeyRequest, centre_key: bytes) -> None:
    """Store the centre's answer, encrypted so that only the device that asked can read it."""
    ephemeral = PrivateKey()
    sealed = AESGCM(ephemeral.ecdh(request.commitment)).encrypt(_NONCE, partial.share, None)
    fields = {
        "centre_key": centre_key.hex(),
        "public_part": partial.public_part.hex(),
        "ephemeral": ephemeral.public_key.format().hex(),
        "sealed": sealed.hex(),
    }
    _PARTIAL.write_json(unused(path), fields, private=True)


def read_partial(path: Path, value: SecretValue) -> tuple[bytes, PartialKey]:
    """Return the public key of the centre that answered, and its partial key."""
    stored = _PARTIAL.read_json(path)
    with parsing(path):
        fields = {name: bytes.fromhex(text) for name, text in stored.items()}
        cipher = AESGCM(PrivateKey(value.secret).ecdh(fields["ephemeral"]))
        try:
            share = cipher.decrypt(_NONCE, fields["sealed"], None)
        except InvalidTag:
            raise InputError(f"{path}: it answers another request, or was altered") from None
        return fields["centre_key"], PartialKey(fields["public_part"], share)


def write_keystore(path: Path, wallet: Wallet, password: str) -> None:
    """Store a key as a version 3 Ethereum keystore, which other wallets can import."""
    from eth_account import Account  # slow to import, and devices never need it to train

    keystore = json.dumps(Account.encrypt(wallet.secret, password))
    write_atomically(unused(path), keystore.encode(), private=True)


def unused(path: Path) -> Path:
    """Return `path`, unless something is there."""
    if path.exists():
        raise InputError(f"{path} already exists; choose another name")
    return path


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """Blame `path` for a missing or ill-formed field."""
    try:
        yield
    except KeyError, TypeError, ValueError:
        raise InputError(f"{path}: a field is missing or damaged") from None
