import pickle
from dataclasses import replace

import numpy as np

from fedauth.parallel import unwatched
from fedauth.simulation.turnout import is_ever_available
from fedauth.simulation.world import setup_of
from tests.simulation.small import small


def test_a_device_that_cannot_train_gets_features_only_if_asked(tmp_path):
    scenario = small()
    setup = replace(setup_of(scenario, tmp_path), may_train="".__eq__)
    population = scenario.load_task().populate(setup)
    loads = pickle.loads(pickle.dumps(population.local_data(unwatched)))
    assert not [*tmp_path.iterdir()]
    held = loads[2]()
    assert len([*tmp_path.iterdir()]) == 1
    assert np.array_equal(
        held.modes, population.people.recorded_by(population.devices[2]).load().modes
    )


def test_half_of_the_devices_miss_three_rounds_of_one_in_five():
    scenario = small(availability=0.2, rounds=3)
    present = np.mean([is_ever_available(scenario, str(n)) for n in range(2_000)])
    assert abs(present - (1 - 0.8**3)) < 0.03
