"""A round's measurements as data, so that a trustee runs them without knowing the task.

There is one implementation. In the clear it runs on the vector itself, and on shares it runs twice:
see `shares.Holding`.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from fedauth.arrays import Ints
from fedauth.sharing.kernels import products
from fedauth.sharing.ring import Ring, signed, to_ring
from fedauth.sharing.wires import Pairs, Test, Wire, rescaled

Measurements = Mapping[str, Wire | Test | Pairs]
Table = dict[str, Ring]
"""Measurements as integers, or one party's share of them, with a row for each vector."""
Rows = dict[str, NDArray[Any]]
"""The same, opened: real values, or whether each is within its limit."""


def fold(x: NDArray[Any], size: int) -> NDArray[Any]:
    """Add up the values along the last axis whose places are the same modulo `size`."""
    whole, rest = divmod(x.shape[-1], size)
    sums: NDArray[Any] = x[..., rest:].reshape(*x.shape[:-1], whole, size).sum(axis=-2)
    sums[..., :rest] += x[..., :rest]
    return sums


def _matmul(matrices: NDArray[Any], x: Ring) -> Ring:
    """(outputs, inputs) is one matrix for all rows, and (rows, outputs, inputs) one for each."""
    stack = matrices.reshape(-1, *matrices.shape[-2:]) if matrices.size else matrices[None]
    rows = x.reshape(len(stack), math.prod(x.shape[:-1]) // len(stack), x.shape[-1])
    return products(rows, stack).reshape(*x.shape[:-1], stack.shape[1])


def _dot(x: Ring, y: Ring) -> Ring:
    shape = math.prod(x.shape[:-1]), 1, x.shape[-1]
    return products(x.reshape(shape), y.reshape(shape)).reshape(x.shape[:-1])


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "slice": lambda c, x: x[c[0] : c[1]],
    "pick": lambda c, x: x[c],
    "reshape": lambda c, x: x.reshape(c),
    "transpose": lambda c, x: np.ascontiguousarray(x.T),
    "matmul": _matmul,
    "times": lambda c, x: np.multiply(x, c),
    "dot": lambda c, x, y: _dot(x, y),
    "fold": lambda c, x: fold(x, int(c[0])),
    "add": lambda c, x, y: np.add(x, y),
    "join": lambda c, *parts: np.concatenate(parts),
}


@dataclass(frozen=True)
class Step:
    operation: str
    inputs: tuple[int, ...]
    """Earlier steps."""


@dataclass(frozen=True)
class Output:
    steps: tuple[int, ...]
    """One, or those of a `Pairs`."""
    exponent: int = 0
    limit: int | None = None

    @property
    def of_pairs(self) -> bool:
        return len(self.steps) > 1

    def read(self, values: Ring) -> NDArray[Any]:
        """Return what is opened of these integers."""
        if self.limit is None:
            return np.asarray(np.ldexp(signed(values), -self.exponent))
        return signed(values - to_ring(self.limit + 1)) < 0


@dataclass(frozen=True)
class Circuit:
    steps: Sequence[Step]
    constants: Sequence[NDArray[Any]]
    """One for each step."""
    outputs: Mapping[str, Output]

    @classmethod
    def of(cls, measurements: Measurements) -> Self:
        places: dict[Wire, int] = {}

        def place(wire: Wire) -> int:
            if wire not in places:
                for earlier in wire.inputs:
                    place(earlier)
                places[wire] = len(places)
            return places[wire]

        outputs = {}
        for name, measurement in measurements.items():
            wires, exponent, limit = _parts(measurement)
            most = None if limit is None else _integer(limit, exponent)
            outputs[name] = Output(tuple(map(place, wires)), exponent, most)
        steps = [Step(wire.operation, tuple(map(place, wire.inputs))) for wire in places]
        return cls(steps, [*map(_constant, places)], outputs)

    def evaluate(self, vector: Ring) -> dict[int, Ring]:
        """Return the value of each step that an output needs."""
        values: list[Ring] = []
        for step, constant in zip(self.steps, self.constants, strict=True):
            if step.operation == "input":
                values.append(vector[constant[0] : constant[1]])
            else:
                inputs = (values[place] for place in step.inputs)
                values.append(_OPERATIONS[step.operation](constant, *inputs))
        # Copies, since a view would keep the whole vector alive.
        return {s: np.array(values[s]) for output in self.outputs.values() for s in output.steps}

    def table(self, evaluated: Sequence[Mapping[int, Ring]]) -> Table:
        """Gather the values of one vector or more, and work out those of their pairs."""
        table = {}
        for name, output in self.outputs.items():
            first, *others = (np.stack([each[s] for each in evaluated]) for s in output.steps)
            table[name] = products(first[None], others[0][None])[0] if others else first
            for each in others[1:]:
                table[name] += each + each[:, None]
        return table

    def read(self, table: Table) -> Rows:
        return {name: output.read(table[name]) for name, output in self.outputs.items()}

    def measure(self, vectors: Iterable[Ints]) -> Rows:
        """Measure fixed-point vectors in the clear."""
        return self.read(self.table([self.evaluate(to_ring(vector)) for vector in vectors]))

    def digest(self) -> bytes:
        digest = blake3(repr([[*self.steps], sorted(self.outputs.items())]).encode())
        for constant in self.constants:
            digest.update(repr((constant.dtype, constant.shape)).encode()).update(
                constant.tobytes()
            )
        return digest.digest()

    def opened_bits(self, size: int) -> int:
        """Return how much is opened of each vector. What it has with all others counts once."""
        rows = self.measure([np.zeros(size, np.int32)])
        return sum(row.size * (1 if row.dtype == bool else 64) for row in rows.values())


def _constant(wire: Wire) -> NDArray[Any]:
    """A product's time goes into reading its matrix, so that is kept narrow."""
    narrow = wire.operation == "matmul" and np.abs(wire.constant).max(initial=0) < 2**31
    return wire.constant.astype(np.int32) if narrow else to_ring(wire.constant)


def _parts(measurement: Wire | Test | Pairs) -> tuple[list[Wire], int, float | None]:
    match measurement:
        case Test(wire, limit):
            return [wire], wire.exponent, limit
        case Pairs(left, right, None, limit):
            return [left, right], left.dot(right).exponent, limit
        case Pairs(left, right, Wire() as each, limit):
            exponent = (left.dot(right) + each + each).exponent
            left = rescaled(left, exponent - right.exponent)
            return [left, right, rescaled(each, exponent)], exponent, limit
    assert isinstance(measurement, Wire)
    return [measurement], measurement.exponent, None


def _integer(limit: float, exponent: int) -> int:
    """A limit beyond any wire's reach must not wrap around either."""
    return math.floor(min(max(math.ldexp(limit, exponent), -(2**62)), 2**62 - 1))
