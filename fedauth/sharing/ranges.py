"""The check that a vector's squared norm has not wrapped around, after Rothblum et al., PINE.

It takes random sums of the values, which the trustees draw in secret once the vectors are fixed.
They are small for any vector within its bound. If the norm is 2³¹ or more, each of two count
sketches stays large but for a chance of about one in its size, and each sum of those is then large
at least half of the time. So such a vector passes about once in 2²⁴ tries.
"""

import numpy as np

from fedauth.sharing.kernels import bucket_sums, products
from fedauth.sharing.ring import Ring, Stream, to_ring

LIMIT = 2**22  # over fifty spreads of an honest sum
_SKETCHES, _BUCKETS, _SUMS = 2, 4096, 32


class RangeCheck:
    """A linear map, so each trustee applies it to its own half of the vector."""

    def __init__(self, size: int, seed: bytes) -> None:
        stream = Stream(seed)
        self._buckets = stream.take(_SKETCHES, -(-size // 4)).view(np.uint16)
        coins = stream.take(2, _SUMS, _SKETCHES * _BUCKETS // 64).view(np.uint8)
        heads, tails = np.unpackbits(coins, axis=-1).astype(np.int32)
        self._signs = heads - tails

    def __call__(self, half: Ring) -> Ring:
        """Return shares of numbers that must all be at most `LIMIT`."""
        # Odd buckets hold the values whose sign is turned.
        buckets = np.concatenate([bucket_sums(half, each, 2 * _BUCKETS) for each in self._buckets])
        sketches = buckets[::2] - buckets[1::2]
        sums = products(sketches[None, None], self._signs[None]).ravel()
        return np.concatenate([sums, sums * to_ring(-1)])
