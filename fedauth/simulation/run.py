"""A simulation from its scenario to its run directory."""

import hashlib
import logging
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

from flwr.app import ArrayRecord, MetricRecord

from fedauth import plugins
from fedauth.app.directory import claim, require_free, write_settings
from fedauth.app.results import SUMMARY_FILE, Results
from fedauth.app.server import Requester, server_app
from fedauth.auth.encoder import WEIGHTS
from fedauth.auth.threads import one_thread
from fedauth.federation.defenses import Defense
from fedauth.federation.journal import Journal
from fedauth.federation.sandbox import Sandbox, open_sandbox
from fedauth.federation.stopwatch import Stopwatch
from fedauth.federation.weights import unpack
from fedauth.parallel import Progress, unwatched
from fedauth.simulation.attacks import Attack
from fedauth.simulation.borrowing import recorded_by
from fedauth.simulation.coalition import Coalition
from fedauth.simulation.engines import require_engine, run_apps
from fedauth.simulation.evaluation import Evaluation, averages, details
from fedauth.simulation.nodes import Nodes, Snapshot
from fedauth.simulation.outcome import with_ground_truth
from fedauth.simulation.population import Population
from fedauth.simulation.relay import Relay
from fedauth.simulation.rules import informed, load_attack, load_defense
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.store import scratch_folder


def simulate(
    scenario: Scenario,
    out: Path,
    *,
    rpc: str | None = None,
    resume: bool = False,
    scratch: Path | None = None,
    progress: Progress = unwatched,
) -> Results:
    """Run a scenario into the directory `out`. Runs that share `scratch` share preprocessing."""
    attack, defense = load_attack(scenario.attack), load_defense(scenario.defense)
    require_engine(scenario)
    require_free(out, resume=resume)
    stopwatch = Stopwatch()
    with ExitStack() as stack:
        stack.enter_context(one_thread())
        scratch = scratch or stack.enter_context(scratch_folder())
        with stopwatch.stage("read"):
            population = Population.gather(scenario, scratch)
        scenario, settings = population.scenario, resolved_settings(population)
        terms = population.terms()
        defense.require(min(terms.seats, len(population.devices)))
        stack.enter_context(claim(out, settings, resume=resume))
        journal = Journal(out, keep_updates=scenario.keep_updates)
        if (out / SUMMARY_FILE).exists():
            journal.discard_checkpoint()
            return Results.read(out)
        with stopwatch.stage("enrol"):
            sandbox = stack.enter_context(
                open_sandbox(
                    out,
                    devices=len(population.devices),
                    rounds=scenario.rounds,
                    seed=scenario.seed,
                    terms=terms,
                    rpc=rpc,
                )
            )
        write_settings(out, settings)
        _log_roles(population)
        results = _federate(population, attack, defense, sandbox, journal, stopwatch, progress)
        results.write(out)
        journal.discard_checkpoint()
        return results


def resolved_settings(population: Population) -> dict[str, Any]:
    """Return the scenario with every default filled in, and fingerprints of the files it names."""
    scenario = population.scenario
    fingerprints = {"data": population.store.data.fingerprint, **code_fingerprints(scenario)}
    return scenario.model_dump() | {"fingerprints": fingerprints}


def code_fingerprints(scenario: Scenario) -> dict[str, str]:
    """Return the hash of each user's file that a scenario names."""
    files = {role: plugins.source(getattr(scenario, role) or "") for role in ("attack", "defense")}
    return {role: hashlib.sha256(f.read_bytes()).hexdigest() for role, f in files.items() if f}


def _federate(
    population: Population,
    attack: Attack,
    defense: Defense,
    sandbox: Sandbox,
    journal: Journal,
    stopwatch: Stopwatch,
    progress: Progress,
) -> Results:
    scenario, store, devices = population.scenario, population.store, population.devices
    with stopwatch.stage("features"):
        owners = [device.owner for device in devices]
        for done, _ in enumerate(store.stock(owners, scenario.cores), 1):
            progress("Features", done, len(devices))
        shelved = [recorded_by(population, device) for device in devices]
        evaluation, validator = Evaluation(population, attack), population.validator

    def after_round(number: int, arrays: ArrayRecord) -> MetricRecord | None:
        progress("Rounds", number, scenario.rounds)
        every = scenario.evaluation.every
        if every and number < scenario.rounds and (number == 1 or number % every == 0):
            return MetricRecord({**averages(evaluation(unpack(arrays)[WEIGHTS]))})
        return None

    requester = Requester(
        task=scenario,
        validator=validator,
        defense=informed(defense, (device.identity for device in population.attackers)),
        ledger=sandbox.ledger,
        journal=journal,
        workers=scenario.cores,
        evaluate=after_round,
    )
    strategy, snapshot = requester.strategy, Snapshot.inside(store.scratch)
    nodes = Nodes(
        scenario, validator.encoder, sandbox.ledger.domain, snapshot, sandbox.keys, shelved
    )
    coalition = Coalition(
        attack, population, nodes, sandbox.ledger, lambda: strategy.state.optimizer.get("step")
    )

    def announce() -> None:
        if open_round := sandbox.published():
            snapshot.publish(*open_round)

    run_apps(
        server_app(lambda grid, _: nullcontext((requester, Relay(grid, coalition, announce)))),
        nodes,
    )
    with stopwatch.stage("test"):
        weights = strategy.state.model[WEIGHTS]
        tested, late = evaluation.with_late_joiners(weights)
        rates = details(tested, late) | {"eer_encoder": evaluation.encoder_error(weights)}
    results = Results.collect(sandbox.ledger, journal, stopwatch.costs)
    return with_ground_truth(results, population, coalition, tested, rates)


def _log_roles(population: Population) -> None:
    """Say who got which role. People's names go nowhere else."""
    roles = vars(population.roles) | {"attackers": [d.owner for d in population.attackers]}
    for role, people in roles.items():
        if people:
            more = f" and {len(people) - 20} more" if len(people) > 20 else ""
            logging.getLogger(__name__).info("%-10s %s%s", role, ", ".join(people[:20]), more)
