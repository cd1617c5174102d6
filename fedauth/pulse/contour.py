"""The default features: the slope and curvature of a window's mean beat, and its rhythm.

The fine ripples after the upstroke are echoes from the arterial tree. They arrive a fixed time
after it, whatever the heart rate, so most features are sampled in time rather than in angle.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from fedauth.arrays import Floats
from fedauth.pulse.beats import Beats

_AROUND_UPSTROKE = np.linspace(-0.3, 0.68, 50)  # seconds
_HARMONICS = 10


def contour_features(beats: Beats) -> Floats:
    """Return 198 features that do not depend on the sensor's gain.

    The divisors give the groups a similar spread, since the transform mixes them all.
    """
    in_time = beats.at(beats.upstrokes[:, :1] + _AROUND_UPSTROKE)
    in_angle = beats.between_upstrokes()[:, :-1]
    mean = in_time.mean(axis=0)
    slope = np.diff(mean)
    harmonics = np.abs(np.fft.rfft(in_angle))[:, 1 : _HARMONICS + 1]
    unsteadiness = np.diff(in_time).std(axis=0).reshape(7, 7).mean(axis=1)
    return np.concatenate(
        [
            _unit(np.sign(slope) * np.sqrt(np.abs(slope))),
            _unit(_levelled(np.diff(mean, 2))),
            _unit(_levelled(np.diff(mean, 3))),
            _unit(np.diff(in_angle.mean(axis=0))[::2]),
            np.log(np.median(harmonics, axis=0) + 0.01) / 6,
            np.log(unsteadiness + 1e-4) / 5,
            _rhythm(beats),
        ]
    )


def median_beat(beats: Beats) -> Floats:
    """Return the plain median beat, the baseline that other features have to beat."""
    shape: Floats = np.median(beats.by_angle(), axis=0)
    return shape


def _rhythm(beats: Beats) -> Floats:
    """Return the length of a beat and of its rise, and how much length and height vary."""
    rises = beats.upstrokes[:, 0] - beats.feet[:, 0]
    return np.array(
        [
            np.log(np.median(beats.seconds)),
            np.log(np.median(rises)) * 0.75,
            np.log(beats.seconds.std() + 0.005) / 4,
            np.log(np.sqrt(np.mean(np.diff(beats.seconds) ** 2)) + 0.005) / 4,
            np.log(np.log(beats.heights).std() + 0.01) / 4,
        ]
    )


def _levelled(values: Floats) -> Floats:
    """Divide by the local strength, or the upstroke would dwarf the ripples."""
    levelled: Floats = values / np.sqrt(gaussian_filter1d(values**2, 4) + 1e-12)
    return levelled


def _unit(values: Floats) -> Floats:
    centred = values - values.mean()
    unit: Floats = centred / np.linalg.norm(centred)
    return unit
