import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedauth.signals.denoise import (
    equal_values,
    impossible_values,
    limit_jumps,
    lying_flat,
    plainly_sound,
    zero_values,
)


def test_a_zero_value_needs_every_axis_at_zero():
    assert zero_values(np.array([[0, 0, 0], [0, 0, 1e-9], [1, 2, 3]])).tolist() == [1, 0, 0]


def test_missing_and_absurd_samples_are_impossible():
    readings = np.array([[np.nan, 0, 0], [0, -1e6, 0], [0, 0, 150]])
    assert impossible_values(readings).tolist() == [1, 1, 0]


def test_a_jump_point_stays_a_spike_of_one_g():
    readings = np.array([[1.0, 0], [1e6, 0], [3, -200], [3, 2]])
    limited, count = limit_jumps(readings)
    assert count == 2
    assert limited == pytest.approx(np.array([[1, 0], [11.80665, 0], [3, -8.80665], [3, 2]]))
    assert readings[1, 0] == 1e6


@pytest.mark.parametrize("values", [[0, 90, 0], [0, 120, 120], [0, 100, 200]])
def test_a_hard_step_is_no_jump_point(values):
    assert limit_jumps(np.array(values, float)[:, None])[1] == 0


def test_flat_is_face_up_or_down():
    signal = np.zeros((4, 9))
    signal[:, 6:] = [[0, 0, 9.8], [1.4, -1.4, -9.6], [1.6, 0, 9.6], [0, 9.8, 0]]
    assert lying_flat(signal).tolist() == [1, 1, 0, 0]


def test_both_ends_of_a_run_are_equal_values():
    signal = np.zeros((6, 9))
    signal[:, 3] = [1, 2, 2, 3, 4, 4]
    assert equal_values(signal)[:, 3].tolist() == [0, 1, 1, 0, 1, 1]


@given(st.lists(st.sampled_from([0, 1, 49, -49, 50, -50, 400, np.nan]), min_size=1, max_size=3))
def test_plainly_sound_readings_have_no_fault(values):
    readings = np.outer([49, *values, 49], [1, 0, 0])
    if plainly_sound(readings):
        assert not (zero_values(readings) | impossible_values(readings)).any()
        assert limit_jumps(readings)[1] == 0
