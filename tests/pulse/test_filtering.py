import numpy as np
import pytest

from fedauth.pulse.filtering import RATE, band_pass, candidate_periods, upright
from tests.pulse import synthetic


def test_the_band_keeps_a_pulse_in_phase_and_drops_drift_and_hum():
    times = np.arange(40 * RATE) / RATE
    kept, drift, hum = (np.sin(2 * np.pi * hertz * times) for hertz in (1.5, 0.05, 20))
    filtered = band_pass((kept + 5 * drift + hum + 1000)[:, None])[:, 0]
    middle = slice(10 * RATE, 30 * RATE)
    assert filtered[middle] == pytest.approx(kept[middle], abs=0.02)


@pytest.mark.parametrize("bpm", [45, 60, 100])
def test_the_shortest_candidate_is_the_period(bpm):
    pulse = synthetic.pulse("ada", bpm=bpm).values[:, 0]
    assert candidate_periods(pulse)[0] == pytest.approx(60 * RATE / bpm, abs=1)


def test_raw_light_is_turned_over():
    pulse = synthetic.pulse("ada").values[:, 0]
    assert np.array_equal(upright(pulse), pulse)
    assert np.array_equal(upright(-pulse), pulse)
