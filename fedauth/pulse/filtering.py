"""Band-pass filtering and period estimation (sections 4.1 and 4.2.3)."""

import numpy as np
from scipy import signal

from fedauth.arrays import Floats, Ints

RATE = 50
"""Samples a second of every window in this package."""

SLOWEST_BPM = 35
FASTEST_BPM = 210

_BAND = signal.butter(4, (0.25, 10), "bandpass", fs=RATE, output="sos")


def band_pass(channels: Floats) -> Floats:
    """Keep 0.25 to 10 Hz of (samples, channels), without shifting the beats in time."""
    level = signal.detrend(channels, axis=0)
    filtered: Floats = signal.sosfiltfilt(_BAND, level, axis=0, padtype="even", padlen=2 * RATE)
    return filtered


def upright(pulse: Floats) -> Floats:
    """Turn a pulse so that it rises briefly and falls slowly. Raw light does the opposite."""
    slope = np.diff(pulse)
    return pulse if np.median(slope) <= slope.mean() else -pulse


def candidate_periods(pulse: Floats) -> Ints:
    """Return the plausible beat lengths in samples, shortest first.

    They are the strong peaks of the autocorrelation of the slope, which breathing and a
    wandering baseline disturb far less than they do the pulse itself.
    """
    slope = np.diff(pulse)
    slope = np.clip(slope, *np.quantile(slope, (0.02, 0.98)))  # one jolt must not set the period
    slope -= slope.mean()
    similarity = signal.correlate(slope, slope)[len(slope) - 1 :]
    lags: Ints = signal.find_peaks(similarity[: 60 * RATE // SLOWEST_BPM + 2], height=0)[0]
    lags = lags[lags >= 60 * RATE // FASTEST_BPM]
    strong: Ints = lags[similarity[lags] >= 0.7 * similarity[lags].max(initial=0)]
    return strong
