import numpy as np
import pytest

from fedauth.errors import NotEnoughEvidenceError
from fedauth.sherlock.detector import Detector, MeanProbability
from fedauth.sherlock.markov import MarkovChain
from fedauth.sherlock.motion import describe
from fedauth.sherlock.pcstream import UNKNOWN, PcStream
from fedauth.sherlock.settings import DetectorSettings
from tests.sherlock.made_up import routine

SETTINGS = DetectorSettings(radius=5, drift=10, variance=1, transitions=4)
A, B, C = (10, 10, 10), (30, 10, 20), (10, 40, 30)


@pytest.mark.parametrize(("harmonic", "expected"), [("frequency", 3), ("amplitude", 48**0.5)])
def test_the_three_features(harmonic, expected):
    window = np.zeros((1, 150, 9))
    window[0, :, :3] = 4 * np.sin(2 * np.pi * np.arange(150)[:, None] / 50 * [1, 2, 2])
    window[0, :, 3:] = 0.3, 0, 0.4, 0, 9.8, 0
    found = describe(window, DetectorSettings(harmonic=harmonic))
    assert found[0] == pytest.approx([9.8, 0.5, expected])


def test_a_full_buffer_is_a_new_situation_and_an_interrupted_one_is_not():
    stream = PcStream(3, SETTINGS)
    seen = np.vstack([routine([A, B], 120, seed=0), [C] * 3, [A]])
    assert [s for row in seen for s in stream.learn(row)] == [0] * 40 + [1] * 40 + [0] * 44
    assert stream.classify(np.array([B, (99, 0, 0)])).tolist() == [1, UNKNOWN]


def test_a_situation_follows_a_slow_drift_and_forgets():
    stream = PcStream(3, SETTINGS.replace({"memory": 30}))
    for row in routine([A], 300, seed=0) + np.linspace(0, 20, 300)[:, None]:
        stream.learn(row)
    assert stream.classify(np.array([A, (30, 30, 30)])).tolist() == [UNKNOWN, 0]


@pytest.mark.parametrize(("variance", "expected"), [(0.9, 0), (1, UNKNOWN)])
def test_only_the_kept_components_count(variance, expected):
    stream = PcStream(3, SETTINGS.replace({"variance": variance}))
    for row in routine([(0, 0, 0)], 40, seed=0) * [100, 1, 1]:
        stream.learn(row)
    assert stream.classify(np.array([(0, 20, 0)])).tolist() == [expected]


def test_transition_probabilities():
    chain = MarkovChain()
    for step in (0, 0), (0, 0), (0, 0), (0, 7):
        chain.count(*step)
    assert [chain.probability(*step) for step in ((0, 0), (0, 7), (7, 0))] == [0.75, 0.25, 0]


def test_the_rule_averages_and_starts_afresh():
    rule = MeanProbability(2, threshold=0.3)
    sounded = [rule(probability) for probability in (np.nan, 0, 0.8, 0.1, 0.4, 0, 0)]
    assert np.flatnonzero(sounded).tolist() == [4, 6]


def test_familiar_situations_in_an_unfamiliar_order_sound_the_alarm():
    detector = Detector.learn(routine([A, B, C], 900, seed=1), SETTINGS)
    usual = routine([A, B, C], 240, seed=2)
    assert detector.alarms(usual, 1e-3) == []
    assert len(detector.alarms(np.random.default_rng(0).permutation(usual), 1e-3)) > 40


def test_too_little_to_learn_from():
    with pytest.raises(NotEnoughEvidenceError, match="needs 30 observations"):
        Detector.learn(routine([A], 29, seed=0), SETTINGS)
