"""The gate on open updates. The requester does alone what it would do with the trustees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fedauth.arrays import is_vector
from fedauth.federation.decision import Judge, State
from fedauth.federation.defenses import Verdict
from fedauth.federation.messages import UPDATE
from fedauth.federation.sealing.encoding import Frame
from fedauth.federation.sealing.gate import Gate, apply_sum
from fedauth.federation.sealing.grading import (
    CHANGED_CODE,
    INCONSISTENT,
    WRAPS,
    batches,
    grade,
    inspect_rows,
)
from fedauth.federation.sealing.register import Register, Sender, fingerprint
from fedauth.federation.sealing.waiting import Waiting
from fedauth.seeds import derive
from fedauth.sharing.circuit import Circuit
from fedauth.sharing.fixed import UNIT
from fedauth.sharing.groups import Updates
from fedauth.sharing.ring import Ring, signed, to_ring
from fedauth.storage import Arrays
from fedauth.workers import Workers


@dataclass(frozen=True)
class OpenUpdates:
    """A round's authentic updates, with the account and the trust of each sender."""

    gate: Gate
    submitted: Mapping[str, Arrays]
    accounts: Mapping[str, str]
    trust: Mapping[str, float]
    workers: Workers

    def decide(
        self, judge: Judge, state: State, group: int, waiting: Waiting
    ) -> tuple[dict[str, Verdict], Updates, State]:
        number, register = self.gate.number, Register.read(state.defense)
        verdicts: dict[str, Verdict] = {}
        for names in batches([*self.submitted], number):
            found, register = self._rule(judge, names, register)
            verdicts |= found
        released, register = register.release(number, verdicts, group)
        state = self.gate.add_up(state, self._vector, released, register, waiting)
        state = apply_sum(judge, number, state)
        return dict(self._with_maes(verdicts)), released, state

    def _rule(
        self, judge: Judge, names: list[str], register: Register
    ) -> tuple[dict[str, Verdict], Register]:
        gate, seed = self.gate, derive(judge.secret, "code")
        circuit, rubric = gate.circuit, gate.rubric

        measure = partial(_measure, circuit, gate.frame, seed)
        found = self.workers.map(measure, (self.submitted[name] for name in names))
        evaluated, codes, fits, short = zip(*found, strict=True)
        senders = [
            Sender(name, self.accounts[name], self.trust[name], code)
            for name, code in zip(names, codes, strict=True)
        ]
        tests = fits, short, [not register.code_change(sender) for sender in senders]
        rows = circuit.read(circuit.table(evaluated))
        rows |= zip((INCONSISTENT, WRAPS, CHANGED_CODE), np.array(tests), strict=True)
        return register.rule(gate.number, senders, grade(rows, inspect_rows(rows, rubric), rubric))

    def _with_maes(self, verdicts: Mapping[str, Verdict]) -> Iterator[tuple[str, Verdict]]:
        exam, frame = self.gate.exam, self.gate.frame
        for name, verdict in verdicts.items():
            values = signed(self._vector(name)).astype(np.float32) / UNIT
            code, update = np.split(
                values[: frame.code_size + frame.update_size], [frame.code_size]
            )
            exam.codes = {name: code}
            with np.errstate(all="ignore"):
                yield name, replace(verdict, mae=exam.mae(frame.bound * update, name))

    def _vector(self, name: str) -> Ring:
        return _in_ring(self.submitted[name], self.gate.frame.size)


def _measure(
    circuit: Circuit, frame: Frame, seed: bytes, arrays: Arrays
) -> tuple[dict[int, Ring], int, bool, bool]:
    """Return an update's values, its code's fingerprint, and whether it fits and can be squared."""
    vector = _in_ring(arrays, frame.size)
    code = fingerprint(vector[: frame.code_size], seed)
    short = np.einsum("i,i", *[signed(vector)] * 2, dtype=float) < 2**61
    return circuit.evaluate(vector), code, _fits(arrays, frame.size), short


def _fits(arrays: Arrays, size: int) -> bool:
    return arrays.keys() == {UPDATE} and is_vector(arrays[UPDATE], size, np.int32)


def _in_ring(arrays: Arrays, size: int) -> Ring:
    return to_ring(arrays[UPDATE] if _fits(arrays, size) else np.zeros(size))
