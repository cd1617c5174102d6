"""A model's weights as Flower sends them, as a file holds them, and as one flat vector."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any, Self

import numpy as np
from flwr.app import Array, ArrayRecord
from numpy.typing import NDArray

from fedauth.arrays import Floats
from fedauth.storage import MODEL, Arrays

Shapes = dict[str, tuple[tuple[int, ...], np.dtype[Any]]]
_NPY = "numpy.ndarray"  # Flower's name for the one format that it has
_BATCH_NORM = re.compile(r"running_(mean|var)$|moving_(mean|variance)\b")  # torch's; Keras's


def unpack(record: ArrayRecord, *, copy: bool = True) -> dict[str, NDArray[Any]]:
    """Return the arrays in this machine's byte order, as a stored copy would give them back.

    Without `copy`, they may be read-only.
    """
    arrays = {name: _read(array) for name, array in record.items()}
    return {name: a.astype(a.dtype.newbyteorder("="), copy=copy) for name, a in arrays.items()}


def pack(weights: Arrays) -> ArrayRecord:
    return ArrayRecord({name: _written(array) for name, array in weights.items()})


def _written(array: NDArray[Any]) -> Array:
    """As `Array(array)`, which takes three times as long, for every array of every message."""
    if array.dtype.kind not in "biuf":
        return Array(array)
    kind, values = str(array.dtype), np.ascontiguousarray(array).data
    return Array(kind, array.shape, _NPY, b"".join([_header(kind, array.shape), values]))


def _read(array: Array) -> NDArray[Any]:
    """As `array.numpy()`, without parsing a header that is just as expected."""
    header = _header(array.dtype, tuple(array.shape))
    if array.stype != _NPY or not array.data.startswith(header):
        return array.numpy()
    return np.frombuffer(array.data, array.dtype, offset=len(header)).reshape(array.shape)


@lru_cache(maxsize=1024)
def _header(kind: str, shape: tuple[int, ...]) -> bytes:
    fields = {"descr": np.dtype(kind).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := BytesIO(), fields)
    return file.getvalue()


def weights_hash(weights: Arrays) -> bytes:
    """The SHA-256 of the weights' file, so that `sha256sum` agrees with the chain."""
    return MODEL.digest(weights, {})


def shapes_of(weights: Arrays) -> Shapes:
    return {name: (array.shape, array.dtype) for name, array in weights.items()}


@dataclass(frozen=True)
class Layout:
    """Which of a global model's arrays an update covers, and where each lies in its vector."""

    model: Arrays
    trainable: Sequence[str]
    """In the order of the vector, which is by name."""
    statistics: Sequence[str]
    """Finite, floating buffers. Every other buffer stays as the global model has it."""

    @classmethod
    def of(cls, model: Arrays, buffers: Collection[str] = ()) -> Self:
        """BatchNorm's statistics are known by their names. Other floating buffers need naming."""
        finite = sorted(n for n, a in model.items() if a.dtype.kind == "f" and np.isfinite(a).all())
        statistics = [name for name in finite if name in buffers or _BATCH_NORM.search(name)]
        return cls(model, [name for name in finite if name not in statistics], statistics)

    @property
    def of_statistics(self) -> Layout:
        """The layout whose vector holds the statistics."""
        return Layout(self.model, self.statistics, ())

    def fits(self, weights: Arrays) -> bool:
        return shapes_of(weights) == shapes_of(self.model)

    def flatten(self, weights: Arrays) -> Floats:
        """Return the trainable values as one vector, which may share its memory with `weights`."""
        dtype = np.result_type(np.float32, *{self.model[name].dtype for name in self.trainable})
        parts = [weights[name].ravel().astype(dtype, copy=False) for name in self.trainable]
        return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, dtype), *parts])

    def unflatten(self, vector: Floats) -> dict[str, NDArray[Any]]:
        """Return the global model, in its own order, with these trainable values."""
        weights, start = dict(self.model), 0
        for name in self.trainable:
            like = weights[name]
            weights[name] = vector[start : start + like.size].reshape(like.shape).astype(like.dtype)
            start += like.size
        return weights
