"""The six steps of a round, as a Flower strategy."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from logging import INFO

from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord, RecordDict
from flwr.common import log
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Result, Strategy

from fedauth.errors import InputError, NodeError
from fedauth.federation.aggregation import Aggregation, Selection
from fedauth.federation.decision import Judge, State
from fedauth.federation.defenses import Defense, ProofOfQuality
from fedauth.federation.intake import Expectation, Intake
from fedauth.federation.journal import Journal
from fedauth.federation.messages import ARRAYS, CONFIG, ROUND, SELECTED
from fedauth.federation.optimizer import OptimizerSettings
from fedauth.federation.progress import TaskProgress
from fedauth.federation.sealing.register import Register
from fedauth.federation.sealing.sealed import Trustees
from fedauth.federation.selection import roll_call, select, wait_for_nodes
from fedauth.federation.settlement import Settlement
from fedauth.federation.spool import Spool
from fedauth.federation.stopwatch import Stopwatch
from fedauth.federation.validation import Validator
from fedauth.federation.weights import pack, unpack, weights_hash
from fedauth.ledger.escrow import require_budget
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.rewards import Equal, RewardRule
from fedauth.seeds import generator
from fedauth.workers import Workers

Evaluate = Callable[[int, ArrayRecord], MetricRecord | None]
_LONGEST_ERROR = 500  # characters, since a node chooses them


@dataclass(frozen=True)
class _OpenRound:
    expected: Expectation
    selection: Selection
    claimed: dict[int, str]
    """The identity that each invited node gave at the roll call."""


class LedgerStrategy(Strategy):
    """Selects by trust, judges signed updates, and settles every round on the chain.

    `configure_train` and `aggregate_train` do all of a round, so another strategy can wrap this
    one. Rounds that the journal holds are not run again: starting once more resumes a task.
    """

    def __init__(
        self,
        ledger: Ledger,
        journal: Journal,
        validator: Validator,
        *,
        defense: Defense | None = None,
        optimizer: OptimizerSettings | None = None,
        rule: RewardRule | None = None,
        trustees: Sequence[Trustees] = (),
        seed: int = 0,
        secret: int | None = None,
        patience: float = 0,
        workers: int | Workers = 1,
        min_available_nodes: int = 1,
        failed_rounds: int = 0,
        before_round: Callable[[int], None] | None = None,
    ) -> None:
        """With several `workers`, the validator is called from that many threads.

        `trustees` are those that the terms name, and one that is away gets `patience` seconds.
        `secret` seeds the gate's probes. By default it follows from the requester's key.

        A round in which every node fails raises `NodeError`, and can be run again. With
        `failed_rounds`, such rounds are settled empty, and the error comes after so many in a row.
        """
        self.ledger, self.journal, self.before_round = ledger, journal, before_round
        self.min_available_nodes, self.failed_rounds = min_available_nodes, failed_rounds
        self.timeout = 3600.0
        """Seconds to wait for nodes, and for their answers."""
        workers = Workers.of(workers)
        judge = Judge(
            validator=validator,
            defense=defense or ProofOfQuality(),
            optimizer=optimizer or OptimizerSettings(name="average"),
            rounds=None,
            seed=seed,
            secret=ledger.secret("probes") if secret is None else secret,
            workers=workers.count,
        )
        aggregation = Aggregation(
            judge=judge,
            terms=ledger.terms,
            rule=rule or Equal(),
            trustees=trustees,
            journal=journal,
            workers=workers,
        )
        self.settlement = Settlement(ledger, journal, patience)
        self._progress = TaskProgress(aggregation, self.settlement, self._evaluated)
        self._evaluate: Evaluate | None = None
        self._evaluations: dict[int, MetricRecord] = {}
        self._failures: list[str] = []
        self._spool: Spool | None = None

    @property
    def state(self) -> State:
        """The global model and all that goes with it, from the first round on."""
        return self._progress.state

    def start(
        self,
        grid: Grid,
        initial_arrays: ArrayRecord,
        num_rounds: int = 3,
        timeout: float = 3600,
        train_config: ConfigRecord | None = None,
        evaluate_config: ConfigRecord | None = None,
        evaluate_fn: Evaluate | None = None,
        should_stop: Callable[[int, Result], bool] | None = None,
    ) -> Result:
        """Run the rounds that are left. A device later than `timeout` is absent, not a cheat."""
        result, progress, self.timeout = Result(), self._progress, timeout
        judge = replace(progress.aggregation.judge, rounds=num_rounds)
        progress.aggregation = replace(progress.aggregation, judge=judge)
        self._evaluate, self._evaluations = evaluate_fn, result.evaluate_metrics_serverapp
        done = progress.resume(unpack(initial_arrays))
        require_budget(self.ledger, num_rounds)
        left = max(0, num_rounds - done)
        self.journal.require_space(self.state.model, left * (self.ledger.terms.seats + 1))
        if not done:
            self._evaluated(0)

        arrays = result.arrays = pack(self.state.model)
        for number in range(done + 1, num_rounds + 1):
            messages = self.configure_train(number, arrays, train_config or ConfigRecord(), grid)
            with progress.stopwatch.stage("train"):
                replies = grid.send_and_receive(messages, timeout=timeout)
            arrays, result.train_metrics_clientapp[number] = self.aggregate_train(number, replies)
            result.arrays = arrays
            if should_stop and should_stop(number, result):
                break
        self.journal.write_model(self.state.model)
        self._spool = None
        return result

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Steps 1 and 2: select devices, open the round on the chain and send them the model."""
        progress, model = self._progress, unpack(arrays)
        if server_round <= (progress.resume(model) if progress.done is None else progress.done):
            return []
        parent_hash, progress.stopwatch = weights_hash(model), Stopwatch()
        if server_round > 1 and parent_hash != progress.entry.model_hash:
            raise InputError(
                f"round {server_round} must start from the model that the last one published; a "
                "strategy that wraps LedgerStrategy cannot change it, but a Defense can"
            )
        if self.before_round:
            self.before_round(server_round)
        wait_for_nodes(grid, self.min_available_nodes, self.timeout)
        self._open = self._select(grid, server_round, parent_hash)
        selection = self._open.selection
        asked = selection.gate.encoding.config if selection.gate else {}
        config = ConfigRecord(
            {**config, **asked, ROUND: server_round, SELECTED: " ".join(selection.selected)}
        )
        content = RecordDict({ARRAYS: arrays, CONFIG: config})
        return [
            Message(content, node, "train", ttl=self.timeout, group_id=str(server_round))
            for node in self._open.claimed
        ]

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        """Steps 4 to 6: judge the updates, aggregate them, journal the round and settle it."""
        progress = self._progress
        if server_round <= (progress.done or 0):
            return pack(self.state.model), MetricRecord()
        if (spool := self._spool) is None:
            spool = self._spool = Spool(self.journal.directory)
        spool.clear()
        intake = Intake(self._open.expected, spool)
        self._admit(replies, intake)
        progress.commit(self._open.selection, intake)
        progress.settle()
        if len(self._failures) >= self.failed_rounds > 0:
            raise NodeError(self._failures.pop())
        selected, records = progress.entry.roster, progress.entry.records
        valid = sum(record.valid for record in records)
        counts = {"selected": len(selected), "authentic": len(records), "valid": valid}
        return pack(self.state.model), MetricRecord({**counts})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        """Devices are not asked to evaluate: nothing that one says about itself counts."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        defense = self._progress.aggregation.judge.defense
        log(INFO, "%r, settled by the contract at %s", defense, self.ledger.address)

    def _select(self, grid: Grid, number: int, parent_hash: bytes) -> _OpenRound:
        ledger, stopwatch, aggregation = (
            self.ledger,
            self._progress.stopwatch,
            self._progress.aggregation,
        )
        with stopwatch.stage("settle"):
            devices = self.settlement.eligible(number)
        with stopwatch.stage("select"):
            accounts = {identity: device.account for identity, device in devices.items()}
            trust = {identity: device.trust for identity, device in devices.items()}
            present = roll_call(grid, number, self.timeout, ledger.domain, accounts)
            if present.identities.isdisjoint(ledger.devices()):
                self._note_failure(number, present.errors, "no enrolled device answered")
            rng = generator(aggregation.judge.seed, "selection", number)
            available = {identity: trust[identity] for identity in present.available}
            groups = Register.read(self.state.defense).groups
            selected = select(available, ledger.terms.seats, rng, groups)
        with stopwatch.stage("judge"):
            selection = aggregation.prepare(number, self.state, selected, trust)
        with stopwatch.stage("settle"):
            self.settlement.in_round(number, parent_hash, lambda: None)
        whole = sum(array.nbytes for array in self.state.model.values())
        expected = Expectation(
            ledger.domain,
            number,
            parent_hash,
            {identity: accounts[identity] for identity in selected},
            8 * selection.gate.frame.size if selection.gate else whole,
            sealed=bool(ledger.terms.trustees),
        )
        claimed = {node: identity for identity in selected for node in present.available[identity]}
        return _OpenRound(expected, selection, claimed)

    def _admit(self, replies: Iterable[Message], intake: Intake) -> None:
        claimed, stopwatch, errors = self._open.claimed, self._progress.stopwatch, []
        for reply in stopwatch.awaiting("train", replies):
            with stopwatch.stage("authenticate"):
                if reply.has_error():
                    errors.append(reply.error.reason or f"error {reply.error.code}")
                elif (node := reply.metadata.src_node_id) in claimed:
                    intake.admit(claimed[node], reply.content)
        if intake.submissions:
            self._failures.clear()
        elif claimed:
            errors += [f"its reply was {refusal.reason}" for refusal in intake.refusals]
            self._note_failure(self._open.expected.round, errors, "no node answered in time")

    def _note_failure(self, number: int, errors: Sequence[str], otherwise: str) -> None:
        cause = max(counts, key=counts.__getitem__) if (counts := Counter(errors)) else otherwise
        shown = "".join(c if c.isprintable() else " " for c in cause[-_LONGEST_ERROR:])
        failure = f"every node failed in round {number}: {shown}"
        if not self.failed_rounds:
            raise NodeError(failure)
        self._failures.append(failure)

    def _evaluated(self, number: int) -> dict[str, float]:
        metrics = self._evaluate(number, pack(self.state.model)) if self._evaluate else None
        if metrics is None:
            return {}
        self._evaluations[number] = metrics
        return {name: value for name, value in metrics.items() if not isinstance(value, list)}
