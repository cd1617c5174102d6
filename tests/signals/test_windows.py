import numpy as np
import pytest

from fedauth.data import open_data_set
from fedauth.signals.windows import cut


def noise(samples, spread=2.0):
    signal = np.random.default_rng(0).normal(0, spread, (samples, 9))
    signal[:, 6:] = signal[:, 6:] / 10 + [0, 9.8, 0]
    return signal.astype(np.float32)


def test_windows_are_slices_of_the_signal():
    signal = noise(400)
    found = cut(signal, hop=75)
    assert found.starts.tolist() == [0, 75, 150, 225]
    assert found.windows.dtype == np.float32
    assert np.array_equal(found.windows[3], signal[225:375])
    assert found.moving.all()


@pytest.mark.parametrize("samples", [0, 1, 149])
def test_a_short_signal_has_no_windows(samples):
    found = cut(noise(samples), hop=75)
    assert found.windows.shape == (0, 150, 9)
    assert found.moving.shape == (0,)


def test_flat_and_stuck_windows_are_dropped_and_counted():
    signal = noise(600)
    signal[:150, 6:] = [0, 0, 9.8]
    signal[150:256, 4] = 0.5  # 106 of 150 is over 70%
    signal[300:405, 4] = 0.5  # 105 is not
    found = cut(signal, hop=150)
    assert found.starts.tolist() == [300, 450]
    assert found.dropped == {"flat": 1, "stuck": 1}


def test_a_stuck_accelerometer_shows_through_estimated_gravity():
    signal = noise(150)
    signal[:, 1] = np.float32(9.7) - signal[:, 7]
    assert cut(signal, hop=150).dropped["stuck"] == 1


def test_one_knock_is_not_moving():
    signal = noise(150, spread=0.05)
    signal[70:75, :3] += 20
    assert cut(signal, hop=150).moving.tolist() == [False]


@pytest.mark.long
@pytest.mark.parametrize("name", ["motionsense", "hapt"])
def test_moving_agrees_with_the_publishers_labels(data_dir, name):
    data_set = open_data_set(str(data_dir / f"{name}.zip"), people=0, seed=0)
    judged = {True: [], False: []}
    for person in data_set.people:
        for recording in data_set.recordings(person):
            judged[recording.moving] += cut(recording.signal, hop=75).moving.tolist()
    assert np.mean(judged[True]) > 0.999
    assert np.mean(judged[False]) < 0.006
