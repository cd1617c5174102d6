"""A made-up way of moving, and what a carried phone measures of it.

A gait is a Fourier series over one stride for six things: the acceleration of the body part that
carries the phone (forward, left, up) and its roll, pitch and yaw. Rotation rate and gravity are
both derived from those angles, so the channels agree with each other as a real phone's do.

While a signal is made, its channels are rows: NumPy is several times as fast along a long row.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from fedauth.arrays import Floats
from fedauth.signals.channels import CHANNELS, RATE, STANDARD_GRAVITY

_ORDERS = np.arange(1, 13, dtype=np.float32)  # multiples of the stride frequency
_EVEN = _ORDERS % 2 == 0
# Each step pushes forward and up, so those repeat twice a stride; sway and swing repeat once.
_AMPLITUDES = np.array(
    [
        np.where(_EVEN, 3.0, 1.0) / _ORDERS**0.9,  # m/s²
        np.where(_EVEN, 0.7, 1.0) / _ORDERS**0.6,
        np.where(_EVEN, 5.0, 1.0) / _ORDERS**1.0,
        0.06 / _ORDERS**1.8,  # rad
        0.20 / _ORDERS**2.2,
        0.10 / _ORDERS**1.8,
    ]
)
_UPRIGHT = Rotation.from_euler("x", 90, degrees=True).as_matrix()  # the phone's y axis points up
_SENSOR_NOISE = np.repeat([[0.02], [0.004], [0]], 3, axis=0).astype(np.float32)
_DRIFT = np.array([[0.02], [0.03], [0.15]], dtype=np.float32)  # rad, of roll, pitch and heading


@dataclass(frozen=True)
class Gait:
    shape: NDArray[np.complex128]
    """(6, harmonics), in units of the typical amplitudes."""
    cadence: float
    """Strides a second."""
    vigour: float
    carry: Floats
    """(3,) how the phone is turned from upright, as a rotation vector."""

    @classmethod
    def typical(cls, random: Generator) -> Self:
        phases = np.exp(2j * np.pi * random.random(_AMPLITUDES.shape))
        return cls(phases, cadence=0.9, vigour=1, carry=np.zeros(3))

    @classmethod
    def variation(cls, random: Generator, *, shape: float, pace: float, carry: float) -> Self:
        """A change to give to `varied`. Each argument is the spread of the change to that part."""
        real, imaginary = random.normal(0, shape / np.sqrt(2), (2, *_AMPLITUDES.shape))
        cadence, vigour = np.exp(pace * random.standard_normal(2) * (1, 2)).tolist()
        return cls(real + 1j * imaginary, cadence, vigour, random.normal(0, carry, 3))

    def varied(self, variation: Self) -> Self:
        return type(self)(
            self.shape + variation.shape,
            self.cadence * variation.cadence,
            self.vigour * variation.vigour,
            self.carry + variation.carry,
        )


def perform(gait: Gait, seconds: float, random: Generator) -> Floats:
    """Return the signal, (samples, 9), of a phone that is carried with this gait."""
    samples = round(seconds * RATE)
    pace = np.float64(gait.cadence) * (1 + 0.03 * _wander(random, 1, samples, seconds=1.5))
    strides = random.random() + pace.cumsum() / RATE
    angles = _ORDERS[:, None] * (2 * np.pi * (strides - np.floor(strides))).astype(np.float32)
    series = (gait.shape * _AMPLITUDES).astype(np.complex64)
    motion = series.real @ np.cos(angles) - series.imag @ np.sin(angles)
    motion *= 1 + 0.15 * _wander(random, 6, samples, seconds=0.6)  # no two steps are alike
    motion[:3] += 0.4 * _wander(random, 3, samples, seconds=0.06)
    motion[3:] += _DRIFT * _wander(random, 3, samples, seconds=1.5)
    motion *= gait.vigour

    body = np.array([motion[:3], *_rotation_and_gravity(motion[3:])])
    to_phone = (Rotation.from_rotvec(gait.carry).as_matrix() @ _UPRIGHT).T.astype(np.float32)
    return _measured((to_phone @ body).reshape(CHANNELS, samples), random)


def lie_on_table(seconds: float, random: Generator) -> Floats:
    """Return the signal of a phone that lies face up."""
    signal = np.zeros((CHANNELS, round(seconds * RATE)), dtype=np.float32)
    signal[-1] = STANDARD_GRAVITY
    return _measured(signal, random)


def _rotation_and_gravity(angles: Floats) -> tuple[Floats, Floats]:
    """Both in the body's own frame, from its roll, pitch and yaw (3, samples)."""
    (sin_roll, sin_pitch), (cos_roll, cos_pitch) = np.sin(angles[:2]), np.cos(angles[:2])
    rolling, pitching, yawing = np.gradient(angles, axis=1) * RATE
    up = np.array([-sin_pitch, cos_pitch * sin_roll, cos_pitch * cos_roll])
    rotation = np.array([rolling, pitching * cos_roll, -pitching * sin_roll]) + yawing * up
    return rotation, STANDARD_GRAVITY * up


def _wander(random: Generator, channels: int, samples: int, *, seconds: float) -> Floats:
    """Smooth noise, (channels, samples), that takes a new value every so many seconds."""
    step = round(seconds * RATE)
    knots = random.standard_normal((samples // step + 2, channels), dtype=np.float32).T
    pairs = np.array([knots[:, :-1], knots[:, 1:]]).reshape(2, -1).T
    return (pairs @ _crossfade(step)).reshape(channels, -1)[:, :samples]


@cache
def _crossfade(samples: int) -> Floats:
    """The weights, (2, samples), that ease from one value to the next."""
    ease = np.sin(np.arange(samples, dtype=np.float32) * (np.pi / 2 / samples)) ** 2
    return np.array([1 - ease, ease])


def _measured(channels: Floats, random: Generator) -> Floats:
    """The signal, (samples, 9), that noisy sensors report of the true channels, (9, samples)."""
    channels += _SENSOR_NOISE * random.standard_normal(channels.T.shape, dtype=np.float32).T
    return channels.T
