"""How far a task has come, in the journal and on the chain, which a crash must leave in step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fedauth.errors import InputError
from fedauth.federation.aggregation import Aggregation, Selection
from fedauth.federation.decision import State
from fedauth.federation.intake import Intake
from fedauth.federation.journal import CHECKPOINT_FILE, JournalEntry, KeptRound, Settled
from fedauth.federation.settlement import Settlement
from fedauth.federation.steady import steadily
from fedauth.federation.stopwatch import Stopwatch
from fedauth.federation.weights import Layout, weights_hash
from fedauth.storage import Arrays


class TaskProgress:
    """Call `resume` once, and then `commit` and `settle` for each round."""

    state: State
    entry: JournalEntry
    """Of the latest round that was committed."""

    def __init__(
        self,
        aggregation: Aggregation,
        settlement: Settlement,
        evaluate: Callable[[int], dict[str, float]],
    ) -> None:
        """`evaluate` gives the metrics of a round that has just been settled."""
        self.aggregation, self.settlement, self._evaluate = aggregation, settlement, evaluate
        self.ledger, self.journal = settlement.ledger, settlement.journal
        self.done: int | None = None
        """The latest round that was settled. It is unknown until `resume`."""
        self.stopwatch = Stopwatch()

    def resume(self, initial: Arrays) -> int:
        """Take up the latest committed round, finish settling it, and return its number."""
        checkpoint = self.journal.checkpoint()
        self.ledger.require_current()
        if not (layout := Layout.of(initial)).trainable:
            raise InputError("the model has nothing to train: no array of finite, floating values")
        self.state, self.done, self.stopwatch = State(initial), 0, Stopwatch()
        if checkpoint:
            self.entry, stored = checkpoint
            if not layout.fits(stored.model):
                raise InputError(f"{self.journal.directory} holds the run of another model")
            self.state = replace(stored, model={name: stored.model[name] for name in initial})
            ended = self.settlement.abandoned(self.entry.round)
            if ended and not self.entry.abandoned:
                self._give_up(ended, initial)
            self.settle()
        while abandoned := self.settlement.abandoned(self.done + 1):
            self._skip(abandoned)
            self.settle()
        steadily(self.ledger.chain, partial(self.settlement.require_journalled, self.done))
        return self.done

    def commit(self, selection: Selection, intake: Intake) -> None:
        """Judge a round's authentic updates, and journal what the chain is about to get."""
        submitted, parent_hash = intake.spool, intake.expected.parent_hash
        inputs = KeptRound(
            self.state.model, submitted, selection.trust, self.aggregation.judge.secret
        )
        arguments = selection, self.state, intake.submissions, submitted, self.stopwatch
        ruling, self.state = self.settlement.in_round(
            selection.number, parent_hash, lambda: self.aggregation.decide(*arguments)
        )
        self.entry = JournalEntry(
            round=selection.number,
            roster=[*selection.selected],
            refusals=sorted(intake.refusals),
            parent_hash=parent_hash,
            model_hash=parent_hash,
            **vars(ruling),
        )
        self.journal.keep_previous_state()
        self._advance(inputs)

    def settle(self) -> None:
        """Put the committed round on the chain and close it. Either may have been done before."""
        in_round = partial(self.settlement.in_round, self.entry.round, self.entry.parent_hash)
        if self.state.sum:
            self.state = in_round(self._conclude)
            self._advance()
        entry, stopwatch = self.entry, self.stopwatch
        with stopwatch.stage("settle"):
            in_round(partial(self.settlement.finish, entry))
        if entry.released:
            self.journal.waiting.clear()
        if not self.aggregation.judge.rounds:  # under another strategy, any round may be the last
            self.journal.write_model(self.state.model)
        if not self.journal.is_closed(entry.round):
            with stopwatch.stage("evaluate"):
                metrics = self._evaluate(entry.round)
            closed = Settled(**dict(entry), costs=stopwatch.costs, metrics=metrics)
            self.journal.close_round(closed)
        self.done = entry.round

    def _advance(self, inputs: KeptRound | None = None) -> None:
        """Journal the state, and its model's hash and MAE once that is the round's last word."""
        if not self.state.sum:
            mae = self.aggregation.judge.mae(self.state.model)
            ended = {"model_hash": weights_hash(self.state.model), "mae": mae}
            self.entry = self.entry.model_copy(update=ended)
        with self.stopwatch.stage("journal"):
            self.journal.commit(self.entry, self.state, inputs)

    def _conclude(self) -> State:
        entry = self.entry
        with self.stopwatch.stage("settle"):
            self.ledger.pay(entry.round, entry.records, entry.approval)
        with self.stopwatch.stage("aggregate"):
            return self.aggregation.conclude(entry.round, self.state)

    def _give_up(self, abandoned: JournalEntry, initial: Arrays) -> None:
        """Undo the committed round, since it was abandoned before the chain had its model."""
        number, paid = abandoned.round, len(abandoned.records) == len(self.entry.records)
        if paid and self.state.sum:  # one trustee may have moved on, and then the other must
            self.settlement.patiently(partial(self.aggregation.conclude, number, self.state))
        before = self.journal.previous_state() if number > 1 else State(initial)
        if before:
            self.state = replace(before, model={name: before.model[name] for name in initial})
        self._skip(abandoned.model_copy(update={"approval": self.entry.approval if paid else None}))

    def _skip(self, abandoned: JournalEntry) -> None:
        if abandoned.parent_hash != weights_hash(self.state.model):
            raise InputError(
                f"round {abandoned.round} was abandoned with another model than "
                f"{self.journal.directory} now holds; restore its {CHECKPOINT_FILE}, or get the "
                "budget back with `chain close`"
            )
        self.entry, self.state = abandoned, replace(self.state, sum={})
        self.journal.commit(self.entry, self.state)
