"""A made-up way of moving, and what a carried phone measures of it.

A gait is a Fourier series over one stride for six things: the acceleration of the body part that
carries the phone (forward, left, up) and its roll, pitch and yaw. Rotation rate and gravity are
both derived from those angles, so the channels agree with each other as a real phone's do.
"""

from dataclasses import dataclass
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
_UPRIGHT = Rotation.from_euler("x", 90, degrees=True)  # the phone's y axis points up
_SENSOR_NOISE = np.repeat([0.02, 0.004, 0], 3).astype(np.float32)
_DRIFT = np.array([0.02, 0.03, 0.15], dtype=np.float32)  # rad, of roll, pitch and heading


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

    def paced(self, cadence: float, vigour: float) -> Self:
        """The same gait, faster and harder by these factors."""
        return type(self)(self.shape, self.cadence * cadence, self.vigour * vigour, self.carry)

    def varied(self, random: Generator, *, shape: float, pace: float, carry: float) -> Self:
        """A gait near this one. Each argument is the spread of the change to that part."""
        real, imaginary = random.normal(0, shape / np.sqrt(2), (2, *self.shape.shape))
        cadence, vigour = np.exp(random.normal(0, [pace, 2 * pace]))
        return type(self)(
            self.shape + real + 1j * imaginary,
            self.cadence * cadence,
            self.vigour * vigour,
            self.carry + random.normal(0, carry, 3),
        )


def perform(gait: Gait, seconds: float, random: Generator) -> Floats:
    """Return the signal, (samples, 9), of a phone that is carried with this gait."""
    samples = round(seconds * RATE)
    pace = gait.cadence * (1 + 0.03 * _wander(random, samples, 1, seconds=1.5))
    phase = 2 * np.pi * ((random.random() + np.cumsum(pace) / RATE) % 1)
    angles = phase.astype(np.float32)[:, None] * _ORDERS
    series = (gait.shape * _AMPLITUDES).T.astype(np.complex64)
    motion = np.cos(angles) @ series.real - np.sin(angles) @ series.imag
    motion *= 1 + 0.15 * _wander(random, samples, 6, seconds=0.6)  # no two steps are alike
    motion[:, :3] += 0.4 * _wander(random, samples, 3, seconds=0.06)
    motion[:, 3:] += _DRIFT * _wander(random, samples, 3, seconds=1.5)
    motion *= gait.vigour

    body = np.hstack([motion[:, :3], *_rotation_and_gravity(motion[:, 3:])])
    to_phone = (Rotation.from_rotvec(gait.carry) * _UPRIGHT).as_matrix().astype(np.float32)
    return _measured((body.reshape(-1, 3) @ to_phone).reshape(samples, CHANNELS), random)


def lie_on_table(seconds: float, random: Generator) -> Floats:
    """Return the signal of a phone that lies face up."""
    signal = np.zeros((round(seconds * RATE), CHANNELS), dtype=np.float32)
    signal[:, -1] = STANDARD_GRAVITY
    return _measured(signal, random)


def _rotation_and_gravity(angles: Floats) -> tuple[Floats, Floats]:
    """Both in the body's own frame, from its roll, pitch and yaw (samples, 3)."""
    roll, pitch, _ = angles.T
    rolling, pitching, yawing = np.gradient(angles, axis=0).T * RATE
    up = np.stack([-np.sin(pitch), np.cos(pitch) * np.sin(roll), np.cos(pitch) * np.cos(roll)])
    rotation = np.stack([rolling, pitching * np.cos(roll), -pitching * np.sin(roll)]) + yawing * up
    return rotation.T, STANDARD_GRAVITY * up.T


def _wander(random: Generator, samples: int, channels: int, *, seconds: float) -> Floats:
    """Smooth noise, (samples, channels), that takes a new value every so many seconds."""
    step = round(seconds * RATE)
    knots = random.standard_normal((samples // step + 2, 1, channels), dtype=np.float32)
    ease = np.sin(np.arange(step, dtype=np.float32)[:, None] * (np.pi / 2 / step)) ** 2
    return np.reshape(knots[:-1] + np.diff(knots, axis=0) * ease, (-1, channels))[:samples]


def _measured(signal: Floats, random: Generator) -> Floats:
    return signal + _SENSOR_NOISE * random.standard_normal(signal.shape, dtype=np.float32)
