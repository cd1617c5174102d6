"""A login request: the passcode, templates and time, sealed under the owner's key."""

import secrets
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel, ConfigDict, Field

from fedauth.arrays import Floats
from fedauth.errors import SignatureError
from fedauth.pulse.transform import Key


class Attempt(BaseModel):
    """What a request holds."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    passcode: str = Field(repr=False)
    templates: list[list[float]] = Field(repr=False, min_length=1)
    time: float


@dataclass(frozen=True)
class Request:
    """What travels from the device to the verifier. Only the name can be read on the way."""

    name: str
    nonce: bytes
    sealed: bytes

    def open(self, key: Key) -> Attempt:
        """Return the attempt, or raise if it was not sealed under `key` for this name."""
        try:
            content = AESGCM(key.channel).decrypt(self.nonce, self.sealed, _label(self.name))
            return Attempt.model_validate_json(content)
        except InvalidTag, ValueError:
            raise SignatureError(
                f"the request is malformed, altered or not made with {self.name}'s current key"
            ) from None


def make_request(name: str, key: Key, passcode: str, features: Floats, *, now: float) -> Request:
    """Transform and seal the features on the device, so that they never leave it."""
    attempt = Attempt(passcode=passcode, templates=key.protect(features).tolist(), time=now)
    nonce = secrets.token_bytes(12)
    sealed = AESGCM(key.channel).encrypt(nonce, attempt.model_dump_json().encode(), _label(name))
    return Request(name, nonce, sealed)


def _label(name: str) -> bytes:
    return f"fedauth pulse request 1 {name}".encode()
