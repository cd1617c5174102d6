import numpy as np
import pytest
from sklearn.svm import SVC

from fedauth.auth.features import extract, usable_windows
from fedauth.auth.settings import ModelSettings
from fedauth.data import open_data_set
from fedauth.data.gait import Gait, perform
from fedauth.data.survey import survey
from fedauth.data.synthetic import population
from fedauth.errors import InputError
from fedauth.metrics import equal_error_rate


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
    gait = Gait.typical(random).varied(Gait.variation(random, shape=0.4, pace=0.1, carry=0.5))
    _, rotation, gravity = np.hsplit(perform(gait, 20, random), 3)
    change = np.gradient(gravity, axis=0) * 50
    np.testing.assert_allclose(np.linalg.norm(gravity, axis=1), 9.80665, atol=1e-3)
    assert (change + np.cross(rotation, gravity)).std() < 0.02 * change.std()


def test_a_population_of_nobody_is_refused():
    with pytest.raises(InputError, match="at least one person"):
        open_data_set("synthetic", people=0, seed=0)


def statistics_of(recordings, visit):
    windows = usable_windows([r for r in recordings if r.visit == visit], ModelSettings())
    return extract(windows, ModelSettings()).statistics


def local_error(seed):
    """The mean EER of 12 owners' SVMs, each fitted against 5 background people."""
    data_set = open_data_set("synthetic", people=21, seed=seed)
    people = [data_set.recordings(person) for person in data_set.people]
    earlier, later = ([statistics_of(person, visit) for person in people] for visit in (0, 1))
    background = np.concatenate(earlier[:5] + later[:5])

    def scaled(rows):
        return np.clip((rows - background.mean(axis=0)) / (background.std(axis=0) + 1e-6), -5, 5)

    tested = scaled(np.concatenate(later[5:]))
    whose = np.repeat(range(5, 21), [len(rows) for rows in later[5:]])
    errors = []
    for owner in range(5, 17):
        rows = scaled(np.concatenate([earlier[owner], background]))
        svm = SVC(class_weight="balanced").fit(rows, np.arange(len(rows)) < len(earlier[owner]))
        scores = svm.decision_function(tested)
        errors.append(equal_error_rate(scores[whose == owner], scores[whose != owner]))
    return np.mean(errors)


@pytest.mark.long
def test_people_are_about_as_hard_to_tell_apart_as_real_ones():
    assert 0.015 < np.mean([local_error(seed) for seed in range(10, 16)]) < 0.05
