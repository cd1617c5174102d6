import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator

from fedauth.signals.resample import Track, resample, ticks, unbroken_spans


def tone(hertz, times):
    return np.sin(2 * np.pi * hertz * times)[:, None]


def uneven(rate, seconds=6):
    count = rate * seconds
    return (np.arange(count) + np.random.default_rng(0).uniform(-0.2, 0.2, count)) / rate


@pytest.mark.parametrize(("rate", "within"), [(20, 0.1), (50, 0.01), (101, 0.005), (400, 0.005)])
def test_an_uneven_clock_keeps_the_signal(rate, within):
    times, wanted = uneven(rate), ticks(0.5, 5.5, 50)
    found = resample(Track(times, tone(2, times)), wanted, 50)
    np.testing.assert_allclose(found, tone(2, wanted), atol=within)


def test_a_fast_vibration_does_not_fold_down_into_the_gait():
    times = uneven(400)
    found = resample(Track(times, tone(48, times)), ticks(0.5, 5.5, 50), 50)
    assert np.abs(found[10:-10]).max() < 0.02  # unfiltered, it would be a 2 Hz tone of size 1


def test_a_long_track_has_no_seams():
    times, wanted = uneven(50, seconds=700), ticks(1, 699, 50)
    track = Track(times, tone(2, times))
    whole = PchipInterpolator(track.times, track.values)(wanted)
    np.testing.assert_allclose(resample(track, wanted, 50)[2:-2], whole[2:-2], atol=1e-12)


def test_samples_already_on_the_clock_are_untouched():
    times = np.arange(100) / 50
    track = Track(times, tone(20, times))
    assert np.array_equal(resample(track, times[10:90], 50), track.values[10:90])


def test_spans_are_where_every_track_runs():
    one = np.r_[np.arange(0, 41), np.arange(50, 91)] / 10
    other = np.arange(10, 121) / 10
    tracks = [Track(times, tone(1, times)) for times in (one, other)]
    assert list(unbroken_spans(tracks)) == [(1, 4), (5, 9)]
    assert list(unbroken_spans([*tracks, Track(np.empty(0), np.empty((0, 1)))])) == []


def test_rows_are_sorted_and_the_last_of_equal_times_wins():
    times = np.array([0.2, 0.1, 0.2, np.nan, 0.3])
    track = Track.in_order(times, np.array([[1], [2], [3], [4], [np.nan]]))
    assert track.times.tolist() == [0.1, 0.2]
    assert track.values.tolist() == [[2], [3]]


def test_short_holds_go_and_a_stuck_value_stays():
    values = np.array([1, 1, 2, 2, 3, 3, 3, 3, 4], float)[:, None]
    kept = Track(np.arange(9) / 10, values).without_holds()
    assert kept.values.ravel().tolist() == [1, 2, 3, 3, 3, 3, 4]


def test_the_rate_counts_bursts_but_not_pauses():
    steps = [0.001, 0.001, 0.001, 0.077] * 50 + [600]
    times = np.cumsum([0, *steps])
    assert Track(times, tone(1, times)).rate == pytest.approx(50)


@given(st.lists(st.floats(0, 0.4), min_size=1, max_size=80))
def test_a_straight_line_survives_any_clock(steps):
    times = np.cumsum(steps)
    track = Track.in_order(times, 3 * times[:, None] + 1)
    for start, end in unbroken_spans([track]):
        if len(wanted := ticks(start, end, 50)) > 1:
            np.testing.assert_allclose(resample(track, wanted, 50)[:, 0], 3 * wanted + 1, atol=1e-4)
