"""Certificateless keys: the paper's eight algorithms, one function each.

The construction is the pairing-free one of GM/T 0130-2023, adapted to secp256k1 and ECDSA.
Nobody has reviewed the adaptation independently.

    centre   s, Ppub = sG
    device   x, U = xG
    centre   w, W = U + wG, λ = H(tag, Ppub, identity, W), t = w + λs
    device   d = t + x
    anyone   P = W + λ·Ppub = dG

Points are 33 bytes (compressed) and scalars 32. Randomness is always an argument.
"""

import hashlib
import re
from dataclasses import dataclass, field

from coincurve import PrivateKey, PublicKey
from coincurve.utils import GROUP_ORDER_INT

from fedauth.errors import InputError, SignatureError
from fedauth.identity.wallet import Wallet, account_of


@dataclass(frozen=True)
class KeyCentre:
    """The master secret `s` and the public key `Ppub`."""

    secret: bytes = field(repr=False)
    public_key: bytes


@dataclass(frozen=True)
class KeyRequest:
    """What a device sends to the centre: its identity and `U`."""

    identity: str
    commitment: bytes


@dataclass(frozen=True)
class SecretValue:
    """The device's half `x` of its private key, which the centre never sees."""

    identity: str
    secret: bytes = field(repr=False)

    @property
    def request(self) -> KeyRequest:
        return KeyRequest(self.identity, PublicKey.from_secret(self.secret).format())


@dataclass(frozen=True)
class PartialKey:
    """The centre's answer: `W` and `t`. It signs nothing without the device's secret value."""

    public_part: bytes
    share: bytes = field(repr=False)


@dataclass(frozen=True)
class DeviceKey(Wallet):
    """The private key `d`, with what others need to derive its account."""

    identity: str
    public_part: bytes
    centre_key: bytes


def setup(randomness: bytes) -> KeyCentre:
    """Setup: create a key centre."""
    secret = _scalar("master secret", randomness)
    return KeyCentre(secret, PublicKey.from_secret(secret).format())


def generate_secret_value(identity: str, randomness: bytes) -> SecretValue:
    """SValGen: choose the device's half of a key."""
    return SecretValue(identity, _scalar("secret value", identity_bytes(identity), randomness))


def generate_partial_key(centre: KeyCentre, request: KeyRequest, randomness: bytes) -> PartialKey:
    """PSkeyGen: answer a device's request."""
    # Two answers that shared `w` would reveal `s`. Hashing in the secret and the request keeps
    # them apart even if the randomness repeats.
    identity = identity_bytes(request.identity)
    nonce = _scalar("nonce", centre.secret, identity, request.commitment, randomness)
    public_part = _point(request.commitment).add(nonce).format()
    binding = _binding(centre.public_key, request.identity, public_part)
    return PartialKey(public_part, PrivateKey(centre.secret).multiply(binding).add(nonce).secret)


def generate_private_key(centre_key: bytes, partial: PartialKey, value: SecretValue) -> DeviceKey:
    """SKeyGen: join the two halves, and check that the centre answered honestly."""
    try:
        private = PrivateKey(value.secret).add(partial.share)
    except ValueError:
        raise SignatureError("the partial key is malformed") from None
    public_key = generate_public_key(centre_key, value.identity, partial.public_part)
    if private.public_key.format() != public_key:
        raise SignatureError("the partial key answers another request, or is from another centre")
    return DeviceKey(private.secret, value.identity, partial.public_part, centre_key)


def generate_public_key(centre_key: bytes, identity: str, public_part: bytes) -> bytes:
    """PKeyGen: derive an identity's public key from public values alone."""
    offset = _point(centre_key).multiply(_binding(centre_key, identity, public_part))
    return bytes(PublicKey.combine_keys([_point(public_part), offset]).format())


def sign(digest: bytes, key: DeviceKey) -> bytes:
    """Sign: sign the 32-byte digest of a message, which must name `key.account`.

    Otherwise a forger can choose `W` after the message, and fit a key to a made-up signature.
    """
    return key.sign(digest)


def verify(digest: bytes, signature: bytes, account: str) -> None:
    """Ver: raise unless `account` signed `digest` in the one form that the contract accepts."""
    if len(signature) != 65 or signature[64] not in (27, 28):
        raise SignatureError("the signature is malformed")
    if int.from_bytes(signature[32:64]) > GROUP_ORDER_INT // 2:
        raise SignatureError("the signature has a high s")
    recoverable = signature[:64] + bytes([signature[64] - 27])
    try:
        signer = PublicKey.from_signature_and_message(recoverable, digest, hasher=None)
    except ValueError:
        raise SignatureError("the signature is malformed") from None
    if account_of(signer) != account:
        raise SignatureError(f"the signature was not made by {account}")


def verify_identity(centre_key: bytes, identity: str, public_part: bytes, account: str) -> None:
    """VerID: raise unless `account` is the one that this centre, identity and `W` give."""
    if account_of(PublicKey(generate_public_key(centre_key, identity, public_part))) != account:
        raise SignatureError(f"this key centre did not issue the key of {account} to {identity}")


def identity_bytes(identity: str) -> bytes:
    """Return the 16 bytes that stand for an identity on the chain."""
    if not re.fullmatch("[0-9a-f]{32}", identity):
        raise InputError(f"{identity!r} is not an identity: expected 32 lowercase hex digits")
    return bytes.fromhex(identity)


def parse_centre_key(text: str) -> bytes:
    """Return a key centre's public key from its hex digits."""
    if not re.fullmatch("0[23][0-9a-fA-F]{64}", text):
        raise InputError("a key centre's public key is the 66 hex digits that `keys centre` prints")
    return _point(bytes.fromhex(text)).format()


def _binding(centre_key: bytes, identity: str, public_part: bytes) -> bytes:
    # Were `W` left out, anyone could make the key `z` by choosing `W = zG - λ·Ppub`.
    return _scalar("binding", centre_key, identity_bytes(identity), public_part)


def _scalar(tag: str, *parts: bytes) -> bytes:
    """Hash to [1, n). Only the last part may vary in length."""
    digest = hashlib.sha512(f"fedauth/1/{tag}\0".encode() + b"".join(parts)).digest()
    return (int.from_bytes(digest) % (GROUP_ORDER_INT - 1) + 1).to_bytes(32)


def _point(encoded: bytes) -> PublicKey:
    if len(encoded) != 33:
        raise SignatureError(f"a compressed point takes 33 bytes, not {len(encoded)}")
    try:
        return PublicKey(encoded)
    except ValueError:
        raise SignatureError(f"{encoded.hex()} is not a point of secp256k1") from None
