"""A gate that measures, then decides. Only such a gate can judge sealed updates.

It sees an update through measurements of degree two at most, which `sharing.wires` expresses, and
its rubric decides from those alone, without knowing the sender.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

import numpy as np

from fedauth.arrays import Floats, Ints, Mask
from fedauth.federation.validation import Check, Exam, Inspection, norms
from fedauth.sharing.circuit import Circuit, Measurements, Rows
from fedauth.sharing.fixed import encode
from fedauth.sharing.wires import Wire
from fedauth.storage import Arrays

CLIP = 2  # the default bound, in median norms of the requester's own updates
COPY = "copy"
TAKEN_CODE = "another device's code"
"""Since a device's code is fixed, one that is refused for this reason is refused for good."""
NO_CODE = np.zeros(0, np.float32)
_LONGEST = 5  # bounds
_PREPARING = Lock()


@dataclass(frozen=True)
class Rubric(ABC):
    """How a round's opened measurements are judged. An audit makes it again from its arrays."""

    calibration: Arrays

    @abstractmethod
    def inspect(self, row: Rows) -> Inspection:
        """Check one update, given its measurements other than those of pairs."""

    @abstractmethod
    def alike(self, rows: Rows) -> Mapping[str, Mask]:
        """Return, for `COPY` or `TAKEN_CODE`, the (n, n) pairs of which only one may be paid.

        Pairs under a name in `crowds.LIKENESSES` only share a grade, if they stay alike.
        """


class MeasuredExam(Exam):
    """An exam that needs no whole update. It has at least one reference."""

    code_size = 0
    """The length of the secret unit vector that each device sends with its updates."""

    @abstractmethod
    def probe(self, update: Wire, code: Wire, bound: float) -> tuple[Measurements, Rubric]:
        """Return what to open of every update, which is in units of `bound`, and how to judge it.

        Both wires have a norm of at most 1. The same names and shapes must be opened in every
        round, since the task's terms limit how much that is.
        """

    def bound(self, clip: float = CLIP) -> float:
        """Return the norm to which devices shorten their updates."""
        return clip * float(np.median(norms(self.references))) or 1

    def wires(self) -> tuple[Wire, Wire]:
        """Return the update and the code."""
        end = self.code_size + self.references.shape[1]
        return Wire.input(self.code_size, end), Wire.input(0, self.code_size)

    def inspect(self, update: Floats, sender: str, trust: float) -> Inspection:
        """Measure a whole update as the gate would, for a defense that reads them."""
        with _PREPARING:
            circuit, rubric = self._gate
        vector = fixed_point(update, self.codes.get(sender, NO_CODE), self.bound())
        found = rubric.inspect(row_of(circuit.measure([vector]), 0))
        # The gate would have had the device shorten it. This defense may not.
        with np.errstate(over="ignore"):
            size = Check("too long", float(norms(update)), _LONGEST * self.bound())
        found = replace(found, checks=[*found.checks, size])
        return replace(found, fingerprint=self.fingerprint(update))

    def fingerprint(self, update: Floats) -> Floats:
        """Return what `copy_cosine` applies to. It is called only after `probe`."""
        return update

    @cached_property
    def _gate(self) -> tuple[Circuit, Rubric]:
        measurements, rubric = self.probe(*self.wires(), self.bound())
        return Circuit.of(measurements), rubric


def fixed_point(update: Floats, code: Floats, bound: float, *, clip: bool = True) -> Ints:
    """Return the integers that `MeasuredExam.wires` stand for."""
    return np.concatenate([encode(code), encode(update, bound, clip=clip)])


def row_of(rows: Rows, index: int) -> Rows:
    return {name: values[index] for name, values in rows.items()}
