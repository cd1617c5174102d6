"""The gate on sealed updates: the requester's side of the exchange with its trustees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from fedauth.arrays import is_vector
from fedauth.errors import RefusedError
from fedauth.federation.decision import Judge, State
from fedauth.federation.intake import Submission
from fedauth.federation.ruling import Ruling
from fedauth.federation.sealing.encoding import Frame
from fedauth.federation.sealing.envelope import SEED, SHARE
from fedauth.federation.sealing.gate import Gate
from fedauth.federation.sealing.grading import Grading, batches, grade, inspect_rows
from fedauth.federation.sealing.measurer import Sent
from fedauth.federation.sealing.register import Register
from fedauth.federation.sealing.trustee import OWN_TESTS
from fedauth.federation.sealing.waiting import Waiting
from fedauth.federation.spool import Spool
from fedauth.ledger.records import Approval
from fedauth.seeds import derive
from fedauth.sharing.circuit import Circuit, Rows, Table
from fedauth.sharing.ring import Ring, Stream
from fedauth.sharing.shares import Holding, share_of_table
from fedauth.sharing.shuffle import hand_over, reveal
from fedauth.storage import Arrays
from fedauth.workers import Workers


class Trustees(Protocol):
    """What the requester asks of a `Trustee`, which may be in another process."""

    def begin(
        self, number: int, frame: Frame, circuit: Circuit, submissions: Sequence[Submission]
    ) -> None: ...
    def measure(self, shares: Sequence[Sent]) -> None: ...
    def open(self, handed: Table) -> Table: ...
    def rule(self, gradings: Sequence[Grading]) -> Ruling: ...
    def release(self, number: int) -> Ring: ...


@dataclass(frozen=True)
class SealedUpdates:
    """A round's authentic envelopes, and the requester's two shares of each."""

    gate: Gate
    submissions: Mapping[str, Submission]
    shares: Spool
    trustees: Sequence[Trustees]
    workers: Workers

    def decide(
        self, judge: Judge, state: State, waiting: Waiting
    ) -> tuple[Ruling, list[Rows], State]:
        """Return the signed ruling, the nameless rows, and a state that awaits the round's sum."""
        gate, submissions = self.gate, [*self.submissions.values()]
        for trustee in self.trustees:
            trustee.begin(gate.number, gate.frame, gate.circuit, submissions)
        tables = [self._open(judge, names) for names in batches([*self.submissions], gate.number)]
        gradings = [grade(rows, inspect_rows(rows, gate.rubric), gate.rubric) for rows in tables]
        ruling = _agreed(*(trustee.rule(gradings) for trustee in self.trustees))
        # The requester's own register holds only what is public, by which it selects.
        held, public = lambda name: _sum(self.shares[name]), Register(groups=ruling.groups)
        return ruling, tables, gate.add_up(state, held, ruling.released, public, waiting)

    def _open(self, judge: Judge, names: list[str]) -> Rows:
        (first, second), circuit = self.trustees, self.gate.circuit
        readers = [*map(self.shares.reader, names)]
        holdings = [*self.workers.map(partial(_measure, circuit, self.gate.frame.size), readers)]
        first.measure([None] * len(names))
        second.measure([partial(_last_share, read) for read in readers])
        # The same when a round is tried again, or the difference would show the shuffle.
        seed = derive(judge.secret, "hand over", self.gate.number, *names)
        handed = hand_over(share_of_table(circuit, holdings), seed)
        sent = first.open(handed[0]), second.open(handed[1])
        return reveal(*sent, {**circuit.outputs, **OWN_TESTS}, len(names))


def _measure(circuit: Circuit, size: int, read: Callable[[], Arrays]) -> Holding:
    shares = read()
    if not is_vector(shares[SHARE], size, np.uint64):
        shares = {**shares, SHARE: np.zeros(size, np.uint64)}  # the second trustee flags it
    return Holding.of(circuit, _sum(shares), shares[SHARE])


def _last_share(read: Callable[[], Arrays]) -> Ring:
    return read()[SHARE]


def _sum(shares: Arrays) -> Ring:
    both = Stream(shares[SEED].tobytes()).take(len(shares[SHARE]))
    both += shares[SHARE]
    return both


def _agreed(first: Ruling, second: Ruling) -> Ruling:
    a, b = first.approval, second.approval
    if not (a and b) or replace(first, approval=b) != second or a.evidence != b.evidence:
        raise RefusedError(
            "the trustees disagree on the round's records; one has lost its journal, or has "
            "another reward rule"
        )
    return replace(first, approval=Approval(a.evidence, a.signatures + b.signatures))
