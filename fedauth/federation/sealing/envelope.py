"""A sealed update: one share in full, and an envelope of commitments and encrypted seeds."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Annotated

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from pydantic import Field

from fedauth.arrays import Ints, is_vector
from fedauth.federation.sealing.encoding import Frame
from fedauth.identity import DeviceKey, sign, verify
from fedauth.ledger.records import Claim, Domain
from fedauth.sharing.ring import SEED_SIZE, subkey
from fedauth.sharing.shares import FIRST, commitment, decrypt, encrypt, split
from fedauth.storage import Arrays

SHARE, SEED = "share", "seed"  # the requester's two shares, which only it is sent
_Short = Annotated[bytes, Field(max_length=256)]


@dataclass(frozen=True)
class Envelope:
    """What the requester passes on to the trustees. It cannot change it unnoticed."""

    commitments: tuple[_Short, _Short, _Short]
    boxes: tuple[_Short, _Short]
    """Each trustee's seeds."""
    signature: _Short = b""

    @property
    def update_hash(self) -> bytes:
        """What the device claims, and the chain records."""
        return hashlib.sha256(b"".join(self.commitments)).digest()

    def signed(self, key: DeviceKey) -> Envelope:
        return Envelope(self.commitments, self.boxes, sign(self._digest(), key))

    def verify(self, claim: Claim) -> None:
        """Raise unless the claim's account signed the boxes, so that it answers for them."""
        verify(self._digest(), self.signature, claim.account)

    def holds(self, arrays: Arrays) -> bool:
        """Whether these are the requester's shares."""
        share, seed = arrays[SHARE], arrays[SEED]
        formed = is_vector(seed, SEED_SIZE, np.uint8) and is_vector(
            share, share.size or 1, np.uint64
        )
        found = commitment(seed.tobytes()), commitment(share)
        return len(arrays) == 2 and formed and found == self.commitments[::2]

    def seeds(self, party: int, key: X25519PrivateKey, context: bytes) -> list[bytes] | None:
        """Return a trustee's seeds, unless they do not decrypt or are not those committed to."""
        found = decrypt(self.boxes[party], key, context) or b""
        seeds = [found[start : start + SEED_SIZE] for start in range(0, len(found), SEED_SIZE)]
        intact = (*map(commitment, seeds),) == self.commitments[party:2]
        return seeds if intact and not len(found) % SEED_SIZE else None

    def _digest(self) -> bytes:
        return subkey(b"fedauth envelope", *self.commitments, *self.boxes)


def context_of(domain: Domain, number: int, identity: str, frame: Frame) -> bytes:
    return subkey(domain.separator, number, identity, repr(astuple(frame)))


def seal(
    vector: Ints, secret: bytes, trustees: Sequence[bytes], context: bytes
) -> tuple[Arrays, Envelope]:
    """Return the requester's shares, and the envelope, still unsigned."""
    shares = split(vector, secret)
    first, second = (encrypt(b"".join(shares[:2][n:]), k, context) for n, k in enumerate(trustees))
    a, b, c = commitment(shares[0]), commitment(shares[1]), commitment(shares[2])
    held: Arrays = {SHARE: shares[2], SEED: np.frombuffer(shares[FIRST], np.uint8)}
    return held, Envelope((a, b, c), (first, second))
