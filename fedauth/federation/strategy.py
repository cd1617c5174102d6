"""The six steps of a round, as a Flower strategy."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from logging import INFO

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.common import log
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result, Strategy

from fedauth.errors import InputError
from fedauth.federation.decision import Judge, State
from fedauth.federation.defenses import Defense, ProofOfQuality, Verdict
from fedauth.federation.intake import Expectation, Intake, Submission
from fedauth.federation.journal import Decision, Journal, KeptRound, Settled
from fedauth.federation.messages import ARRAYS, CONFIG, ROSTER, ROUND
from fedauth.federation.optimizer import OptimizerSettings
from fedauth.federation.selection import roll_call, select
from fedauth.federation.spool import open_spool
from fedauth.federation.stopwatch import Stopwatch
from fedauth.federation.validation import Validator
from fedauth.federation.weights import pack, unpack, weights_hash
from fedauth.ledger.escrow import require_budget
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.records import Record
from fedauth.seeds import generator
from fedauth.storage import Arrays

Evaluate = Callable[[int, ArrayRecord], MetricRecord | None]


@dataclass(frozen=True)
class _OpenRound:
    expected: Expectation
    trust: dict[str, float]
    claimed: dict[int, str]
    """The identity that each invited node gave at the roll call."""


class LedgerStrategy(Strategy):
    """Selects by trust, judges signed updates, and settles every round on the chain.

    `start` carries on from the journal's latest round, so running it again resumes a task.
    """

    state: State
    """The model and all that goes with it, from `start` on."""

    def __init__(
        self,
        ledger: Ledger,
        journal: Journal,
        validator: Validator,
        *,
        defense: Defense | None = None,
        optimizer: OptimizerSettings | None = None,
        seed: int = 0,
        workers: int = 1,
        before_round: Callable[[int], None] | None = None,
    ) -> None:
        """With several `workers`, the validator is called from that many threads."""
        self.workers, self.before_round = workers, before_round
        self.ledger, self.journal, self.validator, self.seed = ledger, journal, validator, seed
        self.defense = defense or ProofOfQuality()
        self.optimizer = optimizer or OptimizerSettings(name="average")

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord,
        num_rounds: int = 3,
        timeout: float = 3600,
        train_config: ConfigRecord | None = None,
        evaluate_config: ConfigRecord | None = None,
        evaluate_fn: Evaluate | None = None,
    ) -> Result:
        """Run the rounds that are left. A device later than `timeout` is absent, not a cheat."""
        self._deadline = timeout
        self._judge = Judge(
            validator=self.validator,
            defense=self.defense,
            optimizer=self.optimizer,
            rounds=num_rounds,
            seed=self.seed,
            workers=self.workers,
        )
        done = self._resume(initial_arrays, evaluate_fn)
        require_budget(self.ledger, num_rounds)
        left = max(0, num_rounds - done)
        self.journal.require_space(self.state.model, left * (self.ledger.terms.seats + 1))

        result = Result()
        for number in range(done + 1, num_rounds + 1):
            if self.before_round:
                self.before_round(number)
            self._stopwatch, config = Stopwatch(), train_config or ConfigRecord()
            messages = self.configure_train(number, pack(self.state.model), config, grid)
            with self._stopwatch.stage("train"):
                replies = grid.send_and_receive(messages, timeout=self._deadline)
            replies = self._stopwatch.awaiting("train", replies)
            _, result.train_metrics_clientapp[number] = self.aggregate_train(number, replies)
            if metrics := self._close_round(evaluate_fn):
                result.evaluate_metrics_serverapp[number] = metrics
        self.journal.write_model(self.state.model)
        result.arrays = pack(self.state.model)
        return result

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Steps 1 and 2: open the round on the chain, select devices and send them the model."""
        parent_hash = weights_hash(self.state.model)
        with self._stopwatch.stage("settle"):
            self.ledger.start_round(server_round, parent_hash)
        with self._stopwatch.stage("select"):
            devices = {i: d for i, d in self.ledger.devices().items() if not d.revoked}
            nodes = roll_call(grid, server_round, self._deadline)
            roster = select(
                {identity: devices[identity].trust for identity in nodes.keys() & devices.keys()},
                self.ledger.terms.seats,
                generator(self.seed, "selection", server_round),
            )
        accounts = {identity: devices[identity].account for identity in roster}
        self._open = _OpenRound(
            Expectation(
                self.ledger.domain, server_round, parent_hash, accounts, arrays.count_bytes()
            ),
            {identity: device.trust for identity, device in devices.items()},
            {node: identity for identity in roster for node in nodes[identity]},
        )
        config = ConfigRecord({**config, ROUND: server_round, ROSTER: roster})
        content = RecordDict({ARRAYS: arrays, CONFIG: config})
        return [
            Message(content, node, "train", ttl=self._deadline, group_id=str(server_round))
            for node in self._open.claimed
        ]

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        """Steps 4 to 6: judge the updates, aggregate them, journal the round and settle it."""
        with open_spool(self.journal.directory) as spool:
            intake, claimed = Intake(self._open.expected, spool), self._open.claimed
            for reply in replies:
                with self._stopwatch.stage("authenticate"):
                    if reply.has_content() and (node := reply.metadata.src_node_id) in claimed:
                        intake.admit(claimed[node], reply.content)
            self._commit(server_round, intake, spool)
        self._settle()
        roster, records = self._decision.roster, self._decision.records
        valid = sum(record.valid for record in records)
        counts = {"selected": len(roster), "authentic": len(records), "valid": valid}
        return pack(self.state.model), MetricRecord({**counts})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Devices are not asked to evaluate: nothing that one says about itself counts."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        log(INFO, "%r, settled by the contract at %s", self.defense, self.ledger.address)

    def _resume(self, initial_arrays: ArrayRecord, evaluate: Evaluate | None) -> int:
        """Take up the latest committed round, finish settling it, and return its number."""
        checkpoint, status = self.journal.checkpoint(), self.ledger.status()
        done = checkpoint[0].round if checkpoint else 0
        if status.round - status.in_round > done:
            raise InputError(
                f"the contract at {self.ledger.address} has settled rounds that "
                f"{self.journal.directory} does not hold; deploy a new contract"
            )
        if not checkpoint:
            self.state = State(unpack(initial_arrays))
            return 0
        (self._decision, self.state), self._stopwatch = checkpoint, Stopwatch()
        self._settle()
        if not self.journal.is_closed(done):
            self._close_round(evaluate)
        return done

    def _commit(self, number: int, intake: Intake, submitted: Mapping[str, Arrays]) -> None:
        roster, trust = list(self._open.expected.accounts), self._open.trust
        inputs = KeptRound(self.state.model, submitted, trust)
        verdicts, self.state = self._judge.decide(
            number, self.state, submitted, roster=roster, trust=trust, stopwatch=self._stopwatch
        )
        with self._stopwatch.stage("journal"):
            self._decision = Decision(
                round=number,
                roster=roster,
                records=[_record(intake.submissions[s], verdicts[s]) for s in submitted],
                reasons=[verdicts[sender].reason for sender in submitted],
                refusals=sorted(intake.refusals),
                model_hash=weights_hash(self.state.model),
            )
            self.journal.commit(self._decision, self.state, inputs)

    def _settle(self) -> None:
        decision = self._decision
        with self._stopwatch.stage("settle"):
            self.ledger.settle(decision.round, decision.records, decision.model_hash)

    def _close_round(self, evaluate: Evaluate | None) -> MetricRecord | None:
        with self._stopwatch.stage("evaluate"):
            metrics = evaluate(self._decision.round, pack(self.state.model)) if evaluate else None
        scalars = {k: v for k, v in (metrics or {}).items() if not isinstance(v, list)}
        costs = self._stopwatch.costs
        self.journal.close_round(Settled(**dict(self._decision), costs=costs, metrics=scalars))
        return metrics


def _record(submission: Submission, verdict: Verdict) -> Record:
    return Record(submission.claim, submission.signature, verdict.recorded_mae, bool(verdict.valid))
