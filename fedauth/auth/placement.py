"""What a window would have been, had the phone been put back a little differently."""

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.signals.channels import ACCELERATION, GRAVITY, RATE, ROTATION

_SIDEWAYS, _UPWARDS = 0.05, 0.08  # m: the spread of a shift, and its further spread along gravity


def elsewhere(windows: Floats, rng: np.random.Generator) -> Floats:
    """Return each window, (n, 150, 9), with the sensor shifted and the phone flipped at random."""
    up = windows[..., GRAVITY].mean(axis=1)
    up /= np.linalg.norm(up, axis=1, keepdims=True) + 1e-9
    offsets = rng.normal(0, _SIDEWAYS, up.shape) + up * rng.normal(0, _UPWARDS, (len(up), 1))
    return flipped(shifted(windows, offsets), rng.choice([-1, 1], up.shape))


def shifted(windows: Floats, offsets: Floats) -> Floats:
    """Move the sensor by `offsets`, (n, 3) in metres, on the same rigid limb.

    It gains the acceleration dω/dt x r + ω x (ω x r). Turning a phone over moves its sensor by
    most of the phone's length, which no change of axes undoes.
    """
    rotation, arm, moved = windows[..., ROTATION], offsets[:, None], windows.copy()
    moved[..., ACCELERATION] += np.cross(np.gradient(rotation, axis=1) * RATE, arm)
    moved[..., ACCELERATION] += np.cross(rotation, np.cross(rotation, arm))
    return moved


def flipped(windows: Floats, signs: Ints | Floats) -> Floats:
    """Negate the axes whose `signs`, (n, 3), are -1. Two turn the phone over; three are iOS's."""
    handedness = signs.prod(axis=1, keepdims=True)  # rotation is a pseudovector
    return windows * np.hstack([signs, signs * handedness, signs], dtype=np.float32)[:, None]
