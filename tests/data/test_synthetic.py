import numpy as np
import pytest

from fedauth.data import open_data_set
from fedauth.data.gait import Gait, perform
from fedauth.data.survey import survey
from fedauth.data.synthetic import population
from fedauth.errors import InputError


def signal_of(people, seed, index):
    data_set = open_data_set("synthetic", people=people, seed=seed)
    return np.concatenate([found.signal for found in data_set.recordings(data_set.people[index])])


def test_a_person_depends_on_the_seed_but_not_on_the_populations_size():
    assert np.array_equal(signal_of(3, 0, 2), signal_of(15_130, 0, 2))
    assert not np.array_equal(signal_of(3, 0, 2)[:99], signal_of(3, 1, 2)[:99])
    assert not np.array_equal(signal_of(3, 0, 2)[:99], signal_of(3, 0, 1)[:99])


def test_everyone_moves_for_two_and_a_half_minutes_over_two_visits():
    data_set = open_data_set("synthetic", people=5, seed=0)
    assert data_set.synthetic
    for person in data_set.people:
        moving = [found for found in data_set.recordings(person) if found.moving]
        assert {found.visit for found in moving} == {0, 1}
        assert sum(len(found.signal) for found in moving) / 50 == pytest.approx(150, abs=1)


def test_every_kind_of_fault_occurs_and_is_caught():
    found = survey(population(24, seed=0))
    assert all(found.dropped_windows[reason] for reason in ("flat", "stuck"))
    assert all(found.repaired_samples[fault] for fault in ("zero", "jump"))
    assert found.moving_windows / (24 * 50) == pytest.approx(0.98, abs=0.02)
    assert found.still_windows / (24 * 7) == pytest.approx(0.97, abs=0.04)


def test_gravity_turns_as_the_gyroscope_says():
    random = np.random.default_rng(0)
    gait = Gait.typical(random).varied(random, shape=0.4, pace=0.1, carry=0.5)
    _, rotation, gravity = np.hsplit(perform(gait, 20, random), 3)
    change = np.gradient(gravity, axis=0) * 50
    np.testing.assert_allclose(np.linalg.norm(gravity, axis=1), 9.80665, atol=1e-3)
    assert (change + np.cross(rotation, gravity)).std() < 0.02 * change.std()


def test_a_population_of_nobody_is_refused():
    with pytest.raises(InputError, match="at least one person"):
        open_data_set("synthetic", people=0, seed=0)
