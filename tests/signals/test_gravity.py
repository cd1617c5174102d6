import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from fedauth.data import open_data_set
from fedauth.signals.gravity import REACH, estimate_gravity
from tests.data.walks import clock, measured, walk


def test_follows_the_swing_of_the_phone_despite_a_gyroscopes_bias():
    signal = walk(clock(20))
    total, rotation = np.hsplit(measured(signal), 2)
    error = estimate_gravity(total, rotation + 0.03) - signal[:, 6:]
    assert np.abs(error[REACH:-REACH]).max() < 0.1  # the swing itself is 1.7


def test_depends_only_on_the_samples_within_reach():
    total, rotation = np.random.default_rng(0).normal([0, 9, 0], 1, (2, 777, 3))
    whole = estimate_gravity(total, rotation)
    part = estimate_gravity(total[100:], rotation[100:])
    np.testing.assert_allclose(part[REACH:], whole[100 + REACH :], atol=1e-9)


def degrees_between(one, other):
    across, along = np.linalg.norm(np.cross(one, other), axis=1), (one * other).sum(axis=1)
    return np.degrees(np.arctan2(across, along))


@pytest.mark.long
def test_is_nearer_an_iphones_own_gravity_than_a_low_pass_filter(data_dir):
    data_set = open_data_set(str(data_dir / "motionsense.zip"), people=0, seed=0)
    ours, filtered = [], []
    for person in data_set.people:
        for signal in (found.signal for found in data_set.recordings(person) if found.moving):
            total, rotation = np.hsplit(measured(signal), 2)
            ours.append(degrees_between(estimate_gravity(total, rotation), signal[:, 6:]))
            low_pass = gaussian_filter1d(total, 22, axis=0)  # half the power at 0.3 Hz
            filtered.append(degrees_between(low_pass, signal[:, 6:]))
    assert np.concatenate(ours).mean() == pytest.approx(7.9, abs=0.1)
    assert np.concatenate(filtered).mean() == pytest.approx(15.1, abs=0.1)
