"""One round's gate, as the requester holds it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fedauth.federation.buffers import held_near
from fedauth.federation.decision import Judge, State
from fedauth.federation.defenses import ProofOfQuality
from fedauth.federation.measuring import MeasuredExam, Rubric
from fedauth.federation.sealing.encoding import Encoding, Frame
from fedauth.federation.sealing.grading import within_bounds
from fedauth.federation.sealing.register import Register
from fedauth.federation.sealing.waiting import Waiting
from fedauth.federation.validation import norms
from fedauth.parallel import in_parallel
from fedauth.sharing import sums
from fedauth.sharing.circuit import Circuit
from fedauth.sharing.groups import Updates
from fedauth.sharing.ring import Ring
from fedauth.storage import Arrays


@dataclass(frozen=True)
class Gate:
    number: int
    exam: MeasuredExam
    encoding: Encoding
    own_model: Arrays | None
    """The requester's local model, to whose statistics the next ones are held."""
    workers: int

    @classmethod
    def of(
        cls, judge: Judge, number: int, state: State, roster: Sequence[str], enrolled: Sequence[str]
    ) -> Self | None:
        """Return the round's gate, unless the task's defense or validator reads whole updates."""
        if type(judge.defense) is not ProofOfQuality:
            return None
        if not isinstance(exam := judge.examine(number, state, roster, enrolled), MeasuredExam):
            return None
        layout = judge.layout(state.model)
        own = judge.own_model(number, state) if layout.statistics else None
        statistics = layout.of_statistics.flatten(state.model)
        usual = norms(layout.of_statistics.flatten(own) - statistics if own else statistics)
        # Statistics are only held near the requester's, so their bound can be loose.
        bounds = exam.bound(judge.defense.clip), 10 * float(usual) or 1.0
        if state.bounds:
            bounds = (*state.bounds["bounds"].tolist(),)
        return cls(number, exam, Encoding(layout, *bounds), own, judge.workers)

    @cached_property
    def frame(self) -> Frame:
        return self.encoding.frame(self.exam.code_size)

    @property
    def circuit(self) -> Circuit:
        return self._probed[0]

    @property
    def rubric(self) -> Rubric:
        return self._probed[1]

    def add_up(
        self,
        state: State,
        held: Callable[[str], Ring],
        released: Updates,
        register: Register,
        waiting: Waiting,
    ) -> State:
        """Sum what the requester has of the released updates, or put by those that have to wait.

        `held` returns that for an update of this round.
        """
        number = self.number

        def put_by(name: str) -> None:
            waiting.put(name, number, held(name))

        def summed(name: str) -> Ring:
            return held(name) if released[name] == number else waiting.get(name, released[name])

        new = (name for name, since in register.groups.waiting.items() if since == number)
        deque(in_parallel(put_by, new, self.workers), 0)
        own, anchor = self.exam.contributions, self.own_model or {}
        unfinished = {
            "total": sums.add(in_parallel(summed, released, self.workers), self.frame.summed_size),
            "counts": np.array([len(released), len(own)]),
            "bounds": np.array([self.frame.bound, self.frame.statistics_bound]),
            "own": own.sum(axis=0),
            **{f"anchor/{n}": anchor[n] for n in self.encoding.layout.statistics if anchor},
        }
        return replace(state, defense=register.arrays(), exam=self.exam.memory, sum=unfinished)

    @cached_property
    def _probed(self) -> tuple[Circuit, Rubric]:
        measurements, rubric = self.exam.probe(*self.exam.wires(), self.frame.bound)
        return Circuit.of({**measurements, **within_bounds(self.frame)}), rubric


def apply_sum(judge: Judge, number: int, state: State, *missing: Ring) -> State:
    """Return the state after a round, given the parts of its sum that the requester lacked."""
    held, state = state.sum, replace(state, sum={}, bounds={})
    (members, own), (bound, statistics_bound) = held["counts"].tolist(), held["bounds"].tolist()
    if not members:
        return replace(state, bounds={"bounds": held["bounds"]})
    layout = judge.layout(state.model)
    total, change = np.split(sums.decode(sum(missing, held["total"])), [len(held["own"])])
    state = judge.step(number, state, (bound * total + held["own"]) / (members + own))
    part = layout.of_statistics
    means = part.unflatten(part.flatten(layout.model) + statistics_bound * change / members)
    statistics = {
        name: held_near(means[name], held.get(f"anchor/{name}", means[name]), layout.model[name])
        for name in layout.statistics
    }
    return replace(state, model={**state.model, **statistics})
