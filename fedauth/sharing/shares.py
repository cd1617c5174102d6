"""Replicated shares: a vector is the sum of three, and each party holds two of them.

Party i holds shares i and i + 1, modulo 3. The first two shares follow from seeds, so only the last
one travels. Any two shares are independent of the vector.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from fedauth.arrays import Ints
from fedauth.sharing.circuit import Circuit, Table
from fedauth.sharing.ring import Ring, Stream, subkey, to_ring

FIRST = 0  # of the trustees; the second is party 1, and the requester party 2
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)

Share = bytes | Ring
"""A seed, or the values themselves."""
Shares = tuple[bytes, bytes, Ring]


def split(vector: Ints, secret: bytes) -> Shares:
    """Return three shares. `secret` must be new for every vector."""
    seeds, last = (subkey(secret, 0), subkey(secret, 1)), to_ring(vector)
    for seed in seeds:
        last -= Stream(seed).take(len(vector))
    return *seeds, last


def commitment(share: Share) -> bytes:
    """A share is unpredictable to the party that lacks it, so its hash hides it."""
    return blake3(share if isinstance(share, bytes) else share.data.cast("B")).digest()


def expand(share: Share, size: int) -> Ring:
    return Stream(share).take(size) if isinstance(share, bytes) else share


def encrypt(seeds: bytes, key: bytes, context: bytes) -> bytes:
    """Encrypt to a trustee's public key, by HPKE (RFC 9180)."""
    return _SUITE.encrypt(seeds, X25519PublicKey.from_public_bytes(key), context)


def decrypt(box: bytes, key: X25519PrivateKey, context: bytes) -> bytes | None:
    try:
        return _SUITE.decrypt(box, key, context)
    except InvalidTag, ValueError:
        return None


@dataclass(frozen=True)
class Holding:
    """What one party has worked out from its two shares of a vector.

    For any f of degree two at most, with f(0) = 0, and shares s:

        f(s₀ + s₁ + s₂) = Σᵢ f(sᵢ + sᵢ₊₁) − f(sᵢ)

    So each party runs the circuit on the sum of its shares and on its first, and subtracts.
    """

    of_both: dict[int, Ring]
    of_first: dict[int, Ring]

    @classmethod
    def of(cls, circuit: Circuit, both: Ring, first: Ring) -> Self:
        return cls(circuit.evaluate(both), circuit.evaluate(first))


def share_of_table(circuit: Circuit, holdings: Sequence[Holding]) -> Table:
    """Return a party's part of every measurement. The three parts add up to the whole."""
    both = circuit.table([holding.of_both for holding in holdings])
    first = circuit.table([holding.of_first for holding in holdings])
    return {name: both[name] - first[name] for name in both}
