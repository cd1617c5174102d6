"""From a round's authentic updates to its records and its model, however the updates travel."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from fedauth.errors import InputError
from fedauth.federation.decision import Judge, State
from fedauth.federation.intake import Submission
from fedauth.federation.journal import Journal
from fedauth.federation.ruling import Ruling, records_of
from fedauth.federation.sealing.clear import OpenUpdates
from fedauth.federation.sealing.gate import Gate, apply_sum
from fedauth.federation.sealing.sealed import SealedUpdates, Trustees
from fedauth.federation.spool import Spool
from fedauth.federation.stopwatch import Stopwatch
from fedauth.ledger.rewards import RewardRule
from fedauth.ledger.terms import Terms
from fedauth.sharing.circuit import Circuit
from fedauth.sharing.groups import Updates
from fedauth.workers import Workers


@dataclass(frozen=True)
class Selection:
    """A round before its updates have come."""

    number: int
    selected: Sequence[str]
    trust: Mapping[str, float]
    """Of every enrolled device."""
    gate: Gate | None
    """Without one, devices send whole local models."""
    probing: Future[Circuit] | None = None
    """The work on the gate's circuit, which goes on while the devices train."""


@dataclass(frozen=True, kw_only=True)
class Aggregation:
    judge: Judge
    terms: Terms
    rule: RewardRule
    trustees: Sequence[Trustees]
    journal: Journal
    workers: Workers

    def __post_init__(self) -> None:
        if len(self.trustees) != len(self.terms.trustees):
            raise InputError(
                f"the task's terms name {len(self.terms.trustees)} trustees, but the strategy was "
                f"given {len(self.trustees)}"
            )

    def prepare(
        self, number: int, state: State, selected: Sequence[str], trust: Mapping[str, float]
    ) -> Selection:
        gate = Gate.of(self.judge, number, state, selected, sorted(trust))
        if self.trustees and (not gate or self.journal.keep_updates):
            raise InputError(
                "the task's updates are sealed, so they cannot be kept, and no defense or "
                "validator can read them whole"
            )
        if not gate or self.workers.count == 1:
            return Selection(number, selected, trust, gate)
        probing = (thread := ThreadPoolExecutor(1)).submit(lambda: gate.circuit)
        thread.shutdown(wait=False)
        return Selection(number, selected, trust, gate, probing)

    def decide(
        self,
        selection: Selection,
        state: State,
        submissions: Mapping[str, Submission],
        submitted: Spool,
        stopwatch: Stopwatch,
    ) -> tuple[Ruling, State]:
        """If the updates are sealed, the state still has the old model, and awaits `conclude`."""
        judge, waiting = self.judge, self.journal.waiting
        gate, trust = selection.gate, selection.trust
        released: Updates = {}
        if selection.probing:
            with stopwatch.stage("judge"):
                selection.probing.result()
        if not gate:
            verdicts, state = judge.decide(
                selection.number,
                state,
                submitted,
                roster=selection.selected,
                trust=trust,
                stopwatch=stopwatch,
            )
        elif self.trustees:
            with stopwatch.stage("judge"):
                sealed = SealedUpdates(gate, submissions, submitted, self.trustees, self.workers)
                ruling, tables, state = sealed.decide(judge, state, waiting)
                self.journal.keep_measurements(gate.number, tables, gate.rubric.calibration)
                return ruling, state
        else:
            with stopwatch.stage("judge"):
                accounts = {name: each.claim.account for name, each in submissions.items()}
                clear = OpenUpdates(gate, submitted, accounts, trust, self.workers)
                verdicts, released, state = clear.decide(judge, state, self.terms.group, waiting)
        records, reasons = records_of(submissions, verdicts, trust, self.rule, self.terms)
        return Ruling(records, reasons, released), state

    def conclude(self, number: int, state: State) -> State:
        """Once the chain shows the payment, get the rest of the sum from the trustees."""
        return apply_sum(
            self.judge, number, state, *(each.release(number) for each in self.trustees)
        )
