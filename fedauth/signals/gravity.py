"""Telling gravity from acceleration where the phone did not."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from fedauth.arrays import Floats
from fedauth.signals.channels import RATE, STANDARD_GRAVITY

REACH = 4 * RATE
"""An estimate depends on this many samples either side of it, and on no others."""


def estimate_gravity(total: Floats, rotation: Floats) -> Floats:
    """Return gravity from acceleration that includes it and rotation rate, all (samples, 3).

    A plain low-pass filter would lose the swing of a phone in a pocket. So the gyroscope first
    turns every sample into one fixed frame, where gravity is all that lasts. Averaging there
    looks as far ahead as back, which cancels the drift from a gyroscope's bias.
    """
    turns = np.zeros(rotation.shape)
    turns[1:] = (rotation[:-1] + rotation[1:]) / (2 * RATE)
    attitude = _running_product(Rotation.from_rotvec(turns).as_matrix())
    fixed = np.einsum("nij,nj->ni", attitude, total)
    lasting = gaussian_filter1d(fixed, sigma=RATE, axis=0, mode="constant", radius=REACH)
    up = np.einsum("nji,nj->ni", attitude, lasting)
    length = np.linalg.norm(up, axis=1, keepdims=True)
    return np.asarray(STANDARD_GRAVITY * up / np.maximum(length, 1e-12))


def _running_product(matrices: Floats) -> Floats:
    """Return m0, m0 m1, m0 m1 m2, ... by multiplying in pairs, in place of a Python loop."""
    if len(matrices) < 2:
        return matrices
    products = matrices.copy()
    products[1::2] = _running_product(matrices[:-1:2] @ matrices[1::2])
    products[2::2] = products[1:-1:2] @ matrices[2::2]
    return products
