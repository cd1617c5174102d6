"""Where a window lies for an owner's classifier: its embedding, beside its own statistics.

The embedding tells apart the people who trained it, but it can put a stranger on an owner's code.
The statistics know nobody, so they treat strangers and owners who enrol late like anyone else.
"""

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.encoder import Encoder
from fedauth.auth.features import Features
from fedauth.auth.settings import ProfileSettings

_RECORDED_SHARE = 1 / 6  # of the statistics' weight: that view changes when the phone is moved
_RECORDED_GAIN = 0.5  # training hides that view half the time
_SQUARED_LENGTH = 1.5  # sets the kernel's width


def locate(
    encoder: Encoder, weights: Floats, features: Features, settings: ProfileSettings
) -> Floats:
    """Return the windows as points, (n, width), scaled for the kernel exp(-distance²)."""
    statistics = encoder.standardise_statistics(features)
    if settings.classifier == "svm":
        return np.asarray(statistics / np.sqrt(statistics.shape[1], dtype=np.float32))
    tamed, rest = np.tanh(statistics), 1 - settings.embedding_share
    parts = [
        (settings.embedding_share, encoder.embed(weights, features, recorded=_RECORDED_GAIN)),
        (rest * _RECORDED_SHARE, tamed[:, : encoder.recorded_width]),
        (rest * (1 - _RECORDED_SHARE), tamed[:, encoder.steady]),
    ]
    return np.hstack([_stretch(part, share * _SQUARED_LENGTH) for share, part in parts if share])


def kernel(a: Floats, b: Floats) -> Floats:
    """Return exp(-distance²) from each point of `a` to each of `b`."""
    return np.asarray(np.exp(2 * (a @ b.T) - np.vecdot(a, a)[:, None] - np.vecdot(b, b)))


def _stretch(rows: Floats, squared_length: float) -> Floats:
    return np.asarray(rows * np.sqrt(squared_length / (np.vecdot(rows, rows) + 1e-9))[:, None])
