"""The keyed, revocable transform from features to templates (section 6.2).

A projection that the whole store shares discards a third of the dimensions. A rotation that
belongs to one enrolment then hides the rest. The verifier can undo the rotation, and so compares
everyone in one space: a classifier shown each person under their own key would learn the keys.
"""

import hashlib
import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import optimize, special, stats

from fedauth.arrays import Floats

_CANDIDATES = 64
_FINALISTS = 8


@dataclass(frozen=True)
class Key:
    """What an owner's device holds. The store's secret cannot be derived from it."""

    projection: bytes = field(repr=False)
    rotation: bytes = field(repr=False)
    channel: bytes = field(repr=False)
    """Seals requests."""

    @classmethod
    def derive(cls, secret: bytes, salt: bytes) -> Self:
        """Return the key of the enrolment that drew `salt`, in the store that has `secret`."""
        purposes = (b"projection", b"rotation" + salt, b"channel" + salt)
        return cls(*(hmac.digest(secret, purpose, "sha256") for purpose in purposes))

    def protect(self, features: Floats) -> Floats:
        """Turn (windows, features) into (windows, dimensions) templates."""
        width = features.shape[1]
        kept = 2 * width // 3
        projected = features @ _orthonormal(self.projection, width, kept)
        return projected @ _orthonormal(self.rotation, kept, kept)

    def align(self, templates: Floats) -> Floats:
        """Undo the rotation, which leaves the projection that the whole store shares."""
        return templates @ _orthonormal(self.rotation, templates.shape[1], templates.shape[1]).T


def choose_salt(
    secret: bytes, features: Floats, retired: Sequence[bytes], rng: np.random.Generator
) -> bytes:
    """Draw keys, and return the salt of the one whose template is least like any earlier one.

    The matching distance ignores the order of the elements, so it cannot see correlation. It
    therefore chooses among the candidates that are least correlated.
    """
    typical = features.mean(axis=0, keepdims=True)

    def template(salt: bytes) -> Floats:
        return Key.derive(secret, salt).protect(typical).ravel()

    salts = [rng.bytes(16) for _ in range(_CANDIDATES)]
    candidates = {salt: template(salt) for salt in salts}
    unrotated = Key.derive(secret, salts[0]).align(candidates[salts[0]][None]).ravel()
    earlier = [template(salt) for salt in retired] or [unrotated]

    def correlation(salt: bytes) -> float:
        return float(np.abs(np.corrcoef(candidates[salt], earlier)[0, 1:]).max())

    def distance(salt: bytes) -> float:
        return min(matching_distance(candidates[salt], old) for old in earlier)

    return max(sorted(salts, key=correlation)[:_FINALISTS], key=distance)


def matching_distance(first: Floats, second: Floats) -> float:
    """Return the cheapest pairing of two standardised vectors' elements (equation 9)."""
    costs = np.abs(np.subtract.outer(stats.zscore(first), stats.zscore(second)))
    return float(costs[optimize.linear_sum_assignment(costs)].sum())


@lru_cache(maxsize=256)
def _orthonormal(seed: bytes, rows: int, columns: int) -> Floats:
    """Expand a seed with SHAKE-256: NumPy's streams are neither secret nor fixed for ever."""
    words = np.frombuffer(hashlib.shake_256(seed).digest(4 * rows * columns), dtype="<u4")
    gaussian = special.ndtri((words + 0.5) / 2**32).reshape(rows, columns)
    basis, triangle = np.linalg.qr(gaussian)
    signed: Floats = basis * np.sign(np.diag(triangle))  # QR's own signs vary between libraries
    return signed
