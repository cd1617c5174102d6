"""A model's weights as Flower sends them, as a file holds them, and as one flat vector."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from flwr.app import Array, ArrayRecord
from numpy.typing import NDArray

from fedauth.arrays import Floats
from fedauth.storage import MODEL, Arrays


def unpack(record: ArrayRecord) -> dict[str, NDArray[Any]]:
    """Return the arrays in this machine's byte order, as a stored copy would give them back."""
    arrays = {name: array.numpy() for name, array in record.items()}
    return {name: a.astype(a.dtype.newbyteorder("="), copy=False) for name, a in arrays.items()}


def pack(weights: Arrays) -> ArrayRecord:
    return ArrayRecord({name: Array(array) for name, array in weights.items()})


def weights_hash(weights: Arrays) -> bytes:
    """The SHA-256 of the weights' file, so that `sha256sum` agrees with the chain."""
    return MODEL.digest(weights, {})


@dataclass(frozen=True)
class Layout:
    """The names, shapes and types of a model's arrays, sorted by name as in its flat vector."""

    arrays: dict[str, tuple[tuple[int, ...], np.dtype[Any]]]

    @classmethod
    def of(cls, weights: Arrays) -> Self:
        return cls({name: (array.shape, array.dtype) for name, array in sorted(weights.items())})

    def fits(self, weights: Arrays) -> bool:
        return self == Layout.of(weights)

    def flatten(self, weights: Arrays) -> Floats:
        """Return one vector, which may share its memory with `weights`."""
        dtype = np.result_type(np.float32, *(d for _, d in self.arrays.values() if d.kind == "f"))
        parts = [weights[name].ravel().astype(dtype, copy=False) for name in self.arrays]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def unflatten(self, vector: Floats) -> dict[str, NDArray[Any]]:
        ends = np.cumsum([math.prod(shape) for shape, _ in self.arrays.values()])
        parts = zip(self.arrays.items(), np.split(vector, ends[:-1]), strict=True)
        return {name: part.reshape(shape).astype(dtype) for (name, (shape, dtype)), part in parts}
