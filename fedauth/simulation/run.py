"""A simulation from its scenario to its run directory."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from functools import cache
from pathlib import Path

from flwr.app import ArrayRecord, MetricRecord

from fedauth.app.directory import require_free
from fedauth.app.results import Results
from fedauth.app.run import Run, conduct
from fedauth.app.server import Requester
from fedauth.federation.decision import State
from fedauth.federation.defenses import Defense
from fedauth.federation.sandbox import Sandbox, open_sandbox
from fedauth.federation.stopwatch import Stopwatch
from fedauth.federation.strategy import LedgerStrategy
from fedauth.federation.weights import unpack
from fedauth.parallel import Progress, unwatched
from fedauth.scratch import scratch_folder
from fedauth.simulation.coalition import Coalition
from fedauth.simulation.engines import Engine, open_engine, require_engine, require_trainer
from fedauth.simulation.nodes import Nodes
from fedauth.simulation.outcome import with_ground_truth
from fedauth.simulation.relay import Relay
from fedauth.simulation.rules import informed, load_defense
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.world import World
from fedauth.threads import one_thread

_MOST_NAMED = 20  # people of each role
Watch = Callable[[State], None]


def simulate(
    scenario: Scenario,
    out: Path,
    *,
    rpc: str | None = None,
    resume: bool = False,
    scratch: Path | None = None,
    progress: Progress = unwatched,
    watch: Watch = lambda state: None,
    engine: Engine | None = None,
) -> Results:
    """Run a scenario into the directory `out`. Runs that share `scratch` share preprocessing.

    `watch` is given the requester's state before the first round, and after every one. `engine`
    carries the messages, and by default is the one that the scenario names.
    """
    defense, stopwatch = load_defense(scenario.defense), Stopwatch()
    require_engine(scenario)
    require_free(out, resume=resume)
    with one_thread(), nullcontext(scratch) if scratch else scratch_folder() as folder:
        with stopwatch.stage("read"):
            world = World.gather(scenario, folder)
        scenario, terms, devices = world.scenario, world.terms(), len(world.population.devices)
        require_trainer(scenario, world.population.validator.trainer)
        world.population.validator.require(defense, min(terms.seats, devices))

        def work(run: Run) -> Results:
            with ExitStack() as stack:
                with stopwatch.stage("enrol"):
                    opening = open_sandbox(
                        out,
                        devices=devices,
                        rounds=scenario.rounds,
                        seed=scenario.seed,
                        terms=terms,
                        rpc=rpc,
                    )
                    sandbox = stack.enter_context(opening)
                return _federate(run, world, defense, sandbox, engine, progress, watch)

        return conduct(
            scenario, world.settings(), out, work, resume=resume, durable=False, stopwatch=stopwatch
        )


def _federate(
    run: Run,
    world: World,
    defense: Defense,
    sandbox: Sandbox,
    engine: Engine | None,
    progress: Progress,
    watch: Watch,
) -> Results:
    scenario, population, ledger = world.scenario, world.population, sandbox.ledger
    _log_roles(world)
    with run.stopwatch.stage("features"):
        data, evaluation = population.local_data(progress), population.evaluation(world.attack)

    def after_round(number: int, arrays: ArrayRecord) -> MetricRecord | None:
        progress("Rounds", number, scenario.rounds)
        watch(strategy.state)
        every = scenario.evaluation.every
        if every and 0 < number < scenario.rounds and (number == 1 or number % every == 0):
            return MetricRecord({**evaluation.measure(unpack(arrays))})
        return None

    trainer = population.validator.trainer
    nodes = Nodes(scenario, trainer, ledger.domain, ledger.terms.trustees, sandbox.keys, data)
    coalition = Coalition(world, nodes, ledger, lambda: strategy.state.optimizer.get("step"))
    published = cache(sandbox.published)  # read once a round, and never by a device's thread

    def announce() -> None:
        published.cache_clear()
        published()

    with open_engine(nodes, published, population.validator, engine) as (grid, workers):
        population.validator.workers = workers
        requester = Requester(
            agreement=scenario,
            validator=population.validator,
            defense=informed(defense, (device.identity for device in population.attackers)),
            rule=world.rule,
            ledger=ledger,
            journal=run.journal,
            trustees=sandbox.trustees(world.rule, workers=workers),
            secret=scenario.seed,
            workers=workers,
            evaluate=after_round,
        )
        strategy: LedgerStrategy = requester.strategy
        run.federate(requester, Relay(grid, coalition, announce))
    with run.stopwatch.stage("test"):
        scores = evaluation.conclude(strategy.state.model)
    return with_ground_truth(run.results(ledger), world, coalition, scores)


def _log_roles(world: World) -> None:
    """Say which real person got which role. People's names go nowhere else."""
    if world.population.provenance.synthetic:
        return
    for role, people in world.population.roles().items():
        if people:
            named, others = ", ".join(people[:_MOST_NAMED]), len(people) - _MOST_NAMED
            more = f" and {others} more" if others > 0 else ""
            logging.getLogger(__name__).info("People as %s: %s%s", role, named, more)
