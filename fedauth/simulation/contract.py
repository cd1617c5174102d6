"""A simulation's contract, deployed ahead of its run."""

from pathlib import Path

from fedauth.app.directory import require_free
from fedauth.ledger.directory import Location
from fedauth.ledger.escrow import deploy_into
from fedauth.scratch import scratch_folder
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.world import World
from fedauth.threads import one_thread


def deploy_scenario(
    scenario: Scenario, out: Path, *, rpc: str | None = None, max_fee: float | None = None
) -> Location:
    """Give the directory `out` the funded contract on which `simulate` runs this scenario."""
    require_free(out, resume=True)
    with one_thread(), scratch_folder() as scratch:
        terms = World.gather(scenario, scratch).terms()
    budget = scenario.rounds * terms.round_reward
    return deploy_into(out, rpc, scenario.seed, terms, budget, max_fee=max_fee)
