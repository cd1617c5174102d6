"""A second view of a window, which does not change when the phone is turned in its pocket."""

import numpy as np

from fedauth.arrays import Floats
from fedauth.signals.channels import ACCELERATION, GRAVITY, ROTATION

SYMMETRIC = [0, 1, 5]
"""The aligned channels that a left-right mirror leaves alone: up, forward and pitch."""
_MIRROR = np.array([-1, 1, 1, 1, -1, -1, -1, 1, 1], np.float32)  # rotation is a pseudovector


def mirror(windows: Floats) -> Floats:
    """Return windows, (n, samples, 9), as they would look with left and right swapped."""
    return windows * _MIRROR


def align(windows: Floats) -> Floats:
    """Return acceleration and rotation along up, forward and sideways.

    (n, 9, samples) -> (n, 6, samples). Forward is the main horizontal axis of acceleration,
    signed so that it goes with the rise of vertical acceleration.
    """
    acceleration = windows[:, ACCELERATION]
    up = windows[:, GRAVITY].mean(axis=2)[:, None]  # (n, 1, 3)
    up = up / (np.linalg.norm(up, axis=2, keepdims=True) + 1e-9)
    vertical = up @ acceleration
    horizontal = acceleration - up.mT * vertical
    horizontal -= horizontal.mean(axis=2, keepdims=True)
    forward = np.linalg.eigh(horizontal @ horizontal.mT).eigenvectors[:, None, :, -1]
    forward = np.where(
        forward @ horizontal @ np.gradient(vertical, axis=2).mT < 0, -forward, forward
    )
    frame = np.concatenate([up, forward, np.cross(up, forward)], axis=1)
    return np.concatenate([frame @ acceleration, frame @ windows[:, ROTATION]], axis=1)
