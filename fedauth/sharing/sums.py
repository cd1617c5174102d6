"""Releasing a sum of vectors, with Gaussian noise if that was agreed.

The requester holds shares 2 and 0 of each vector, so it lacks only the sum of the shares 1. Both
trustees have those. One sends their sum under a mask, the other takes the mask off, and each adds
noise of its own, which thus protects against the other too.
"""

import math
from collections.abc import Iterable

import numpy as np

from fedauth.arrays import Floats
from fedauth.sharing.fixed import UNIT
from fedauth.sharing.ring import Ring, Stream, signed, to_ring


def add(vectors: Iterable[Ring], size: int) -> Ring:
    """Add up the last `size` values of each vector."""
    total = np.zeros(size, np.uint64)
    for vector in vectors:
        total += vector[-size:]
    return total


def masked(total: Ring, seed: bytes, *, first: bool) -> Ring:
    """Return a trustee's half of the missing sum. Both use the same seed."""
    mask = Stream(seed).take(len(total))
    return total + mask if first else -mask


def noise(size: int, spread: float, seed: bytes) -> Ring:
    """Return Gaussian noise for a sum, with a spread in bounds."""
    if not spread:
        return np.zeros(size, np.uint64)
    return to_ring(np.rint(Stream(seed).normal(size) * (spread * UNIT)))


def decode(total: Ring) -> Floats:
    """Return a sum in bounds."""
    return np.asarray(signed(total) / UNIT)


def epsilon(spread: float, releases: int, delta: float) -> float:
    """Return ε for a device that is in this many sums, exactly (Balle and Wang, 2018)."""
    if not spread:
        return math.inf
    mu = math.sqrt(releases) / spread

    def tail(z: float) -> float:
        return math.erfc(z / math.sqrt(2)) / 2

    low, high = 0.0, mu * (mu / 2 + math.sqrt(2 * math.log(1 / delta)))
    for _ in range(60):
        middle = (low + high) / 2
        # Beyond e⁷⁰⁰ floats overflow. Leaving the second term short only makes ε larger.
        found = tail(middle / mu - mu / 2) - math.exp(min(middle, 700)) * tail(middle / mu + mu / 2)
        low, high = (middle, high) if found > delta else (low, middle)
    return high
