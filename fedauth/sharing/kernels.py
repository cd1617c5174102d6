"""The two loops modulo 2⁶⁴ that NumPy runs one value at a time, compiled."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from fedauth.sharing.ring import Ring


def products(rows: Ring, others: NDArray[Any]) -> Ring:
    """(s, n, k) and (s, m, k) -> (s, n, m). `others` may be narrower integers, with a sign."""
    if (len(rows), rows.shape[2]) != (len(others), others.shape[2]):  # the loop would not notice
        raise ValueError(f"cannot multiply shapes {rows.shape} and {others.shape}")
    return _products(_plain(rows), _plain(others))


def bucket_sums(values: Ring, buckets: NDArray[np.uint16], count: int) -> Ring:
    """Return the sum of the values in each bucket. Their `count` is a power of two."""
    return _bucket_sums(_plain(values), _plain(buckets), count)


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    """Numba compiles a loop anew for each layout, and for arrays that can be written."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@numba.njit(cache=True, nogil=True)
def _products(rows: Ring, others: NDArray[Any]) -> Ring:
    stacks, count, width = rows.shape
    found = np.empty((stacks, count, others.shape[1]), np.uint64)
    for stack in range(stacks):
        for i in range(count):
            for j in range(others.shape[1]):
                total = np.uint64(0)
                for k in range(width):
                    total += rows[stack, i, k] * np.uint64(others[stack, j, k])
                found[stack, i, j] = total
    return found


@numba.njit(cache=True, nogil=True)
def _bucket_sums(values: Ring, buckets: NDArray[np.uint16], count: int) -> Ring:
    sums, mask = np.zeros(count, np.uint64), np.uint64(count - 1)
    for i in range(min(len(values), len(buckets))):
        sums[np.uint64(buckets[i]) & mask] += values[i]
    return sums
