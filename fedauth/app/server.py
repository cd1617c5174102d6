"""The motion task's `ServerApp`: the same one in a simulation and on a SuperLink."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

from flwr.app import ConfigRecord, Context
from flwr.serverapp import Grid, ServerApp

from fedauth.app.client import VALIDATORS
from fedauth.app.task import Task
from fedauth.app.validator import MotionValidator
from fedauth.auth.cohort import BACKGROUND_FILE
from fedauth.auth.encoder import WEIGHTS
from fedauth.auth.threads import one_thread
from fedauth.federation.defenses import Defense
from fedauth.federation.journal import UPDATES_FOLDER, Journal
from fedauth.federation.strategy import Evaluate, LedgerStrategy
from fedauth.federation.weights import pack
from fedauth.ledger.ledger import Ledger
from fedauth.parallel import cores
from fedauth.seeds import generator

VALIDATORS_FILE = f"{UPDATES_FOLDER}/validators.safetensors"


@dataclass(frozen=True, kw_only=True)
class Requester:
    """Everything that the requester of a task holds."""

    task: Task
    validator: MotionValidator
    defense: Defense
    ledger: Ledger
    journal: Journal
    workers: int = field(default_factory=cores)
    before_round: Callable[[int], None] | None = None
    """Called while the round is not yet open on the chain."""
    evaluate: Evaluate | None = None
    """Called after every round."""

    @cached_property
    def strategy(self) -> LedgerStrategy:
        return LedgerStrategy(
            self.ledger,
            self.journal,
            self.validator,
            defense=self.defense,
            optimizer=self.task.optimizer,
            seed=self.task.seed,
            workers=self.workers,
            before_round=self.before_round,
        )

    def run(self, grid: Grid) -> None:
        """Run the rounds that are left, and write the model."""
        validator, directory = self.validator, self.journal.directory
        validator.background.write(directory / BACKGROUND_FILE)
        if self.journal.keep_updates:  # an audit of quality needs the validation data too
            validator.validators.write(directory / VALIDATORS_FILE, private=True)
        weights = validator.encoder.initial_weights(generator(self.task.seed, "weights"))
        with one_thread():
            self.strategy.start(
                grid,
                pack({WEIGHTS: weights}),
                self.task.rounds,
                self.task.deadline,
                ConfigRecord({VALIDATORS: validator.names}),
                evaluate_fn=self.evaluate,
            )


def server_app(
    open_task: Callable[[Grid, Context], AbstractContextManager[tuple[Requester, Grid]]],
) -> ServerApp:
    """Return the app, given how it finds its requester and the grid to run it on."""
    app = ServerApp()

    @app.main()
    def main(grid: Grid, context: Context) -> None:
        with open_task(grid, context) as (requester, through):
            requester.run(through)

    return app
