"""Which devices a simulation can ever select. Availability follows from the seed."""

from fedauth.simulation.nodes import is_available
from fedauth.simulation.scenario import Scenario


def is_ever_available(scenario: Scenario, identity: str) -> bool:
    rounds = range(1, scenario.rounds + 1)
    return any(is_available(scenario, identity, number) for number in rounds)
