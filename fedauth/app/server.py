"""The `ServerApp` of any task: the same one in a simulation and on a SuperLink."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from flwr.app import ConfigRecord, Context, RecordDict
from flwr.serverapp import Grid, ServerApp

from fedauth.app.agreement import Agreement
from fedauth.federation.defenses import Defense
from fedauth.federation.journal import UPDATES_FOLDER, Journal
from fedauth.federation.sealing.sealed import Trustees
from fedauth.federation.strategy import Evaluate, LedgerStrategy
from fedauth.federation.weights import pack
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.rewards import RewardRule
from fedauth.parallel import cores
from fedauth.tasks.parties import TaskValidator
from fedauth.threads import one_thread
from fedauth.workers import Workers

FAILED_ROUNDS = 3  # in a row, after which a real task stops


@dataclass(frozen=True, kw_only=True)
class Requester:
    """Everything that the requester of a task holds."""

    agreement: Agreement
    validator: TaskValidator
    defense: Defense
    rule: RewardRule
    ledger: Ledger
    journal: Journal
    trustees: Sequence[Trustees] = ()
    secret: int | None = None
    """Seeds the gate's probes. By default it follows from the requester's key."""
    patience: float = 0
    """Seconds to wait for a trustee that is away."""
    workers: int | Workers = field(default_factory=cores)
    lobby: Callable[[int], None] | None = None
    """In a real task: waits for devices, while the round is not yet open on the chain."""
    evaluate: Evaluate | None = None
    """Called before the first round, and after every one."""

    @cached_property
    def strategy(self) -> LedgerStrategy:
        return LedgerStrategy(
            self.ledger,
            self.journal,
            self.validator,
            defense=self.defense,
            optimizer=self.agreement.optimizer,
            rule=self.rule,
            trustees=self.trustees,
            seed=self.agreement.seed,
            secret=self.secret,
            patience=self.patience,
            workers=self.workers,
            before_round=self.lobby,
            min_available_nodes=0 if self.lobby else 1,
            failed_rounds=FAILED_ROUNDS if self.lobby else 0,
        )

    @cached_property
    def app(self) -> ServerApp:
        app = ServerApp()
        app.main()(lambda grid, _context: self._main(grid))
        return app

    def run(self, grid: Grid) -> None:
        """Run the rounds that are left, and write the model."""
        self.app(grid, Context(grid.run.run_id, 0, {}, RecordDict(), {}))

    def _main(self, grid: Grid) -> None:
        agreement, validator, directory = self.agreement, self.validator, self.journal.directory
        validator.trainer.write(directory)
        if self.journal.keep_updates:  # an audit of quality needs the validation data too
            validator.write(directory / UPDATES_FOLDER)
        with one_thread():
            self.strategy.start(
                grid,
                pack(agreement.initial_model(validator.trainer)),
                agreement.rounds,
                agreement.deadline,
                ConfigRecord(validator.config),
                evaluate_fn=self.evaluate,
            )
