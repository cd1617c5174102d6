import numpy as np
import pytest

from fedauth.signals.noise import perturb

WINDOWS = np.random.default_rng(0).standard_normal((20, 150, 9)).astype(np.float32) * 0.1


@pytest.mark.parametrize(("colour", "least", "most"), [(0, -0.1, 0.1), (2, 0.8, 1)])
def test_noise_has_the_strength_and_colour_asked_for(colour, least, most):
    noise = perturb(WINDOWS, 2, colour, np.random.default_rng(1)) - WINDOWS
    np.testing.assert_allclose(noise.std(axis=1), 2 * WINDOWS.std(axis=1), rtol=1e-4)
    assert least < np.corrcoef(noise[:, 1:].ravel(), noise[:, :-1].ravel())[0, 1] < most


def test_readings_stay_within_the_sensors_range():
    loud = perturb(WINDOWS, 1e4, 0, np.random.default_rng(1))
    assert np.abs(loud).max(axis=(0, 1))[::3] == pytest.approx([78.45, 34.91, 9.807], abs=0.01)
