"""Secrets on disk: encrypted under a password, and readable only by their owner.

scrypt stretches the password and AES-256-GCM seals the content. The format's version fixes both,
so a file cannot ask for weaker parameters.
"""

import secrets
import unicodedata
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from fedauth.errors import InputError
from fedauth.storage import Format

SCRYPT_COST = 2**17  # with r = 8, one guess takes 128 MiB


def write_secret(path: Path, form: Format, content: bytes, password: str) -> None:
    """Encrypt `content` into a file of the given format, replacing any that is there."""
    if not password:
        raise InputError(f"{path}: the password is empty")
    salt, nonce = secrets.token_bytes(16), secrets.token_bytes(12)
    sealed = _cipher(password, salt).encrypt(nonce, content, _label(form))
    fields = {"salt": salt.hex(), "nonce": nonce.hex(), "sealed": sealed.hex()}
    form.write_json(path, fields, private=True)


def read_secret(path: Path, form: Format, password: str) -> bytes:
    """Return what `write_secret` stored."""
    fields = form.read_json(path)
    try:
        salt, nonce, sealed = (bytes.fromhex(fields[name]) for name in ("salt", "nonce", "sealed"))
        return _cipher(password, salt).decrypt(nonce, sealed, _label(form))
    except InvalidTag, KeyError, TypeError, ValueError:
        raise InputError(f"{path}: wrong password, or the file was altered") from None


def _cipher(password: str, salt: bytes) -> AESGCM:
    # One keyboard sends "é" as one character and another as two.
    try:
        typed = unicodedata.normalize("NFC", password).encode()
    except UnicodeEncodeError:
        raise InputError("the password is not valid UTF-8; check the terminal's encoding") from None
    return AESGCM(Scrypt(salt, length=32, n=SCRYPT_COST, r=8, p=1).derive(typed))


def _label(form: Format) -> bytes:
    """Authenticated with the content, so that one kind of secret cannot pass for another."""
    return f"{form.kind} {form.version}".encode()
