"""Expressions of degree two at most in a fixed-point vector, written as NumPy code would be.

A wire knows how its integers are scaled, and how large they can get for a vector within its bound.
So an expression that could wrap around is refused when it is written, whatever the data.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.sharing.fixed import BITS, UNIT

_ROOM = 2**62


@dataclass(frozen=True, eq=False)
class Wire:
    """An array that follows from the vector. Most methods work on its last axis."""

    operation: str
    inputs: tuple[Wire, ...]
    constant: Ints
    shape: tuple[int, ...]
    degree: int
    exponent: int
    """Its integers are its values times 2 to this power."""
    reach: float
    """The most that their norm can be: the Euclidean for degree one, the sum of sizes for two."""

    __array_ufunc__ = None  # so that NumPy leaves `array * wire` to this class

    def __post_init__(self) -> None:
        if self.reach >= _ROOM:
            raise OverflowError(
                f"this {self.operation} can reach 2^{math.log2(self.reach):.1f}, and there is room "
                "for 2^62; give its constants fewer bits"
            )

    @staticmethod
    def input(start: int, stop: int) -> Wire:
        """Return a part of the vector whose norm is at most 1."""
        return Wire("input", (), np.array([start, stop]), (stop - start,), 1, BITS, UNIT)

    def __getitem__(self, rows: slice | Ints) -> Wire:
        """Pick along the first axis: a slice without a step, or rows that all differ."""
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.shape[0])
            return self._then("slice", [start, stop], shape=(stop - start, *self.shape[1:]))
        return self._then("pick", rows, shape=(len(rows), *self.shape[1:]))

    def reshape(self, *shape: int) -> Wire:
        shape = np.broadcast_to(0, math.prod(self.shape)).reshape(shape).shape
        return self._then("reshape", shape, shape=shape)

    @property
    def T(self) -> Wire:  # noqa: N802
        return self._then("transpose", [], shape=self.shape[::-1])

    def matmul(self, matrix: Floats, bits: int = BITS) -> Wire:
        """Return `self @ matrix`. Its norm is scaled to under 2^bits, and its entries rounded.

        A stack of matrices, (rows, inputs, outputs), gives each row of this wire its own.
        """
        if matrix.ndim == 1:
            return self.matmul(matrix[:, None], bits).reshape(*self.shape[:-1])
        integers, exponent, gain = _rounded(matrix, bits, self._gain)
        return self._then(
            "matmul",
            np.ascontiguousarray(integers.mT),
            shape=(*self.shape[:-1], matrix.shape[-1]),
            exponent=self.exponent + exponent,
            reach=self.reach * gain,
        )

    def matmul_to(self, matrix: Floats, exponent: int) -> Wire:
        """The same, with as many bits as give the result this exponent."""
        return self.matmul(matrix, exponent - self.matmul(matrix, 0).exponent)

    def times(self, factors: Floats | float, bits: int = 8) -> Wire:
        """Multiply value by value. The greatest factor is scaled to under 2^bits."""
        integers, exponent, gain = _rounded(np.asarray(factors), bits, lambda a: np.abs(a).max())
        exponent += self.exponent
        return self._then("times", integers, exponent=exponent, reach=self.reach * gain)

    def dot(self, other: Wire) -> Wire:
        """Return the inner products of two wires of degree one and the same shape."""
        if (self.degree, other.degree, self.shape) != (1, 1, other.shape):
            raise ValueError("an inner product takes two wires of degree one and the same shape")
        exponent, reach = self.exponent + other.exponent, self.reach * other.reach
        return Wire("dot", (self, other), np.zeros(0, int), self.shape[:-1], 2, exponent, reach)

    def energy(self) -> Wire:
        """Return the squared norm of all the values."""
        return (flat := self.reshape(-1)).dot(flat)

    def fold(self, size: int) -> Wire:
        """Add up a vector's values whose places are the same modulo `size`."""
        size = min(size, self.shape[0])
        gain = math.sqrt(math.ceil(self.shape[0] / size)) if self.degree == 1 else 1
        return self._then("fold", [size], shape=(size,), reach=self.reach * gain)

    def sketch(self, signs: Ints | Floats, size: int) -> Wire:
        """Return a vector's count sketch. That keeps its norm, if it was fixed before the signs."""
        return replace(self._then("times", signs).fold(size), reach=1.2 * self.reach)

    def __add__(self, other: Wire) -> Wire:
        a, b = _aligned([self, other])
        if a.shape != b.shape:
            raise ValueError(f"cannot add wires of shapes {a.shape} and {b.shape}")
        return a._then("add", [], inputs=(a, b), reach=a.reach + b.reach)

    def __neg__(self) -> Wire:
        return self._then("times", -1)

    def __sub__(self, other: Wire) -> Wire:
        return self + -other

    def __le__(self, limit: float) -> Test:
        return Test(self, limit)

    def __ge__(self, limit: float) -> Test:
        return Test(-self, -limit)

    __matmul__, __mul__, __rmul__ = matmul, times, times

    def _then(self, operation: str, constant: Any, **changes: Any) -> Wire:
        changes.setdefault("inputs", (self,))
        return replace(
            self, operation=operation, constant=np.asarray(constant, np.int64), **changes
        )

    def _gain(self, matrix: Floats) -> float:
        """The most by which a matrix can multiply this wire's reach."""
        if self.degree == 2:
            return float(np.abs(matrix).sum(axis=-1).max(initial=0))
        tall = matrix if matrix.shape[-2] >= matrix.shape[-1] else matrix.mT
        return math.sqrt(np.linalg.eigvalsh(tall.mT @ tall).max(initial=0))


@dataclass(frozen=True)
class Test:
    """Opens only whether each of a wire's values is at most a limit."""

    __test__ = False
    wire: Wire
    limit: float


@dataclass(frozen=True)
class Pairs:
    """For every two vectors i and j: left(i) · right(j) + each(i) + each(j).

    That must be symmetric in i and j. With a `limit`, it opens only whether it is at most that.
    """

    left: Wire
    right: Wire
    each: Wire | None = None
    limit: float | None = None


def join(*wires: Wire) -> Wire:
    """Return the wires' values as one vector."""
    parts = _aligned([wire.reshape(-1) for wire in wires])
    reaches = [part.reach for part in parts]
    return parts[0]._then(
        "join",
        [],
        inputs=tuple(parts),
        shape=(sum(part.shape[0] for part in parts),),
        reach=math.hypot(*reaches) if parts[0].degree == 1 else sum(reaches),
    )


def rescaled(wire: Wire, exponent: int) -> Wire:
    """Return the same values with a greater exponent."""
    factor = 1 << (exponent - wire.exponent)
    reach = wire.reach * factor
    return wire if factor == 1 else wire._then("times", factor, exponent=exponent, reach=reach)


def _aligned(wires: Sequence[Wire]) -> list[Wire]:
    """Bring wires of one degree to one exponent. One that is always zero goes along with any."""
    if len({wire.degree for wire in wires}) > 1:
        raise ValueError("only wires of the same degree can be added or joined")
    exponent = max((wire.exponent for wire in wires if wire.reach), default=0)
    return [rescaled(w, exponent) if w.reach else replace(w, exponent=exponent) for w in wires]


def _rounded(values: Floats, bits: int, gain_of: Any) -> tuple[Ints, int, float]:
    """Return a constant as integers, its exponent, and their gain."""
    values = np.asarray(values, float)
    exponent = bits - math.frexp(0.999 * gain_of(values))[1]
    integers = np.rint(np.ldexp(values, exponent))
    return integers.astype(np.int64), exponent, float(gain_of(integers))
