"""De-noising after ESPIALCOG (Zhu et al., IEEE Transactions on Mobile Computing), section 2.4.

Zero values and jump points are faults of single samples, so they are handled at the sensor's own
rate, before a filter can smear them. Flat and stuck are properties of whole windows.
"""

import numpy as np

from fedauth.arrays import Floats, Mask
from fedauth.signals.channels import ACCELERATION, GRAVITY, STANDARD_GRAVITY

JUMP = 10 * STANDARD_GRAVITY
"""A sample this far beyond both of its neighbours is a jump point."""
FULL_SCALE = 32 * STANDARD_GRAVITY
"""No phone's accelerometer reads more in m/s², nor its gyroscope in rad/s."""
STUCK_SHARE = 0.7
"""A window is stuck when more than this share of one channel's samples equal a neighbour."""

_EQUAL_WITHIN = 4e-6  # what float32 rounding leaves of a constant, once gravity is added back


def plainly_sound(readings: Floats) -> bool:
    """Whether one sensor's readings hold no zero value, and are too small for any other fault."""
    return bool(0 < np.abs(readings).max(initial=0) < JUMP / 2 and not zero_values(readings).any())


def zero_values(readings: Floats) -> Mask:
    """Mark the samples of one sensor, (samples, 3), in which every axis reads exactly zero."""
    return np.asarray(~readings.any(axis=1))


def impossible_values(readings: Floats) -> Mask:
    """Mark the samples that are missing, or that no sensor could have measured."""
    return np.asarray(~(np.abs(readings) <= FULL_SCALE).all(axis=1))


def limit_jumps(readings: Floats) -> tuple[Floats, int]:
    """Return the readings with each jump point pulled in, and how many there were.

    A jump comes from a tap or a knock, so it stays a spike, but of one g and not of a million.
    """
    steps = np.diff(readings, axis=0)
    rises, falls = steps >= JUMP, steps <= -JUMP
    before, axis = np.nonzero((rises[:-1] & falls[1:]) | (falls[:-1] & rises[1:]))
    if not len(before):
        return readings, 0
    between = (readings[before, axis] + readings[before + 2, axis]) / 2
    limited = readings.copy()
    limited[before + 1, axis] = between + np.sign(steps[before, axis]) * STANDARD_GRAVITY
    return limited, len(before)


def lying_flat(signal: Floats) -> Mask:
    """Mark the samples of a signal, (samples, 9), in which the phone lies face up or down."""
    x, y, z = np.abs(signal[:, GRAVITY].T, order="C")
    return np.asarray((x < 1.5) & (y < 1.5) & (z > 9) & (z < 10))


def equal_values(signal: Floats) -> Mask:
    """Mark, in (samples, 9), the measured values that equal the one before or after.

    The columns are acceleration without gravity, rotation rate, and acceleration with gravity:
    a stuck accelerometer shows only in the last, where gravity had to be estimated.
    """
    measured = signal.copy(order="F")  # each column in one piece, which is quicker
    measured[:, GRAVITY] += measured[:, ACCELERATION]
    repeats = np.abs(np.diff(measured, axis=0)) <= _EQUAL_WITHIN
    equal = np.zeros_like(measured, dtype=bool)
    equal[1:] = repeats
    equal[:-1] |= repeats
    return equal
