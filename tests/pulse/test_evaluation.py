import numpy as np
import pytest

from fedauth.pulse import evaluation
from fedauth.pulse.data_sets import Visit, Workout
from fedauth.pulse.heart_rate import heart_rate_errors
from fedauth.pulse.settings import PulseSettings
from tests.pulse import synthetic

SETTINGS = PulseSettings()


def windows_of(wearers, takes):
    visits = [
        Visit(name, f"day{9 + take // 2}", synthetic.pulse(wearer, 40, take=take + 10 * number))
        for number, (name, wearer) in enumerate(wearers.items())
        for take in range(takes)
    ]
    return evaluation.collect_windows(visits, SETTINGS)


def test_no_protocol_tests_on_what_it_enrolled(monkeypatch):
    def enrol(gallery, **_):
        seen = {row.tobytes() for rows in gallery.values() for row in rows}

        def score(name, probes):
            assert seen.isdisjoint(row.tobytes() for row in probes)
            return np.zeros(len(probes))

        return score

    monkeypatch.setattr(evaluation, "enrol", enrol)
    results = evaluation.evaluate(windows_of({"ada": "ada", "bob": "bob"}, 4), SETTINGS, seed=0)
    assert set(results["protocol"]) == {"five-fold", "same day", "other days"}
    assert results["eer"].to_list() == [0.5] * 12


def test_keys_earn_no_credit_so_twins_cannot_be_told_apart():
    results = evaluation.evaluate(windows_of({"ada": "ada", "twin": "ada"}, 2), SETTINGS, seed=0)
    assert results["eer"].min() > 0.25


def test_the_heart_rate_is_compared_with_the_reference():
    recording = synthetic.shaken(synthetic.pulse("ada", 24, bpm=70), 0.002)
    errors = heart_rate_errors([Workout(1, recording, np.array([0, 24]), np.array([80, 80]))])
    assert errors["mean_error"].to_list() == pytest.approx([10, 10], abs=1)
    assert errors["within_5_bpm"].to_list() == [0, 0]
