import numpy as np
import pytest

from fedauth.pulse.beats import ANGLES, fiducial_points, reshape, segment
from tests.pulse import synthetic


def wave(centre, width):
    return np.exp(-0.5 * ((np.arange(len(ANGLES)) - centre) / width) ** 2)


TWO_PEAKS = (wave(14, 4) + 0.6 * wave(34, 5))[None]


def test_beats_have_the_heart_rate_and_run_from_foot_to_foot():
    beats = segment(synthetic.pulse("ada", bpm=60).values[:, 0])
    shapes = beats.by_angle()
    assert len(beats) in (6, 7)
    assert beats.seconds.mean() == pytest.approx(1, abs=0.02)
    assert shapes[:, [0, -1]] == pytest.approx(0)
    assert np.ptp(shapes, axis=1) == pytest.approx(1)
    assert beats.likeness > 0.99


def test_a_skipped_beat_is_left_out():
    pulse = synthetic.pulse("ada", bpm=60).values[:, 0]
    start, end = (segment(pulse).feet[3] * 50).astype(int)
    pulse[start:end] = 0
    assert segment(pulse).seconds.max() < 1.1


def test_the_five_points_of_a_two_peaked_beat():
    assert fiducial_points(TWO_PEAKS)[0] == pytest.approx([0, 14, 23, 34, 64], abs=1)


def test_the_points_keep_their_order_on_any_shape():
    shapes = np.random.default_rng(0).normal(size=(500, len(ANGLES)))
    assert (np.diff(fiducial_points(shapes)) > 0).all()


def test_reshaping_keeps_the_waves_and_drops_the_noise():
    noisy = TWO_PEAKS + np.random.default_rng(0).normal(0, 0.05, TWO_PEAKS.shape)
    redrawn = reshape(noisy, fiducial_points(TWO_PEAKS))
    assert np.std(redrawn - TWO_PEAKS) < 0.8 * np.std(noisy - TWO_PEAKS)
