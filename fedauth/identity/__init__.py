"""Certificateless device keys, and the files that hold them."""

from fedauth.identity.scheme import (
    DeviceKey,
    KeyCentre,
    KeyRequest,
    PartialKey,
    SecretValue,
    generate_partial_key,
    generate_private_key,
    generate_public_key,
    generate_secret_value,
    identity_bytes,
    parse_centre_key,
    setup,
    sign,
    verify,
    verify_identity,
)
from fedauth.identity.seeded import seeded_centre, seeded_device_key, seeded_requester
from fedauth.identity.vault import read_secret, write_secret
from fedauth.identity.wallet import Wallet

__all__ = [
    "DeviceKey",
    "KeyCentre",
    "KeyRequest",
    "PartialKey",
    "SecretValue",
    "Wallet",
    "generate_partial_key",
    "generate_private_key",
    "generate_public_key",
    "generate_secret_value",
    "identity_bytes",
    "parse_centre_key",
    "read_secret",
    "seeded_centre",
    "seeded_device_key",
    "seeded_requester",
    "setup",
    "sign",
    "verify",
    "verify_identity",
    "write_secret",
]
