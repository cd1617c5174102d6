"""Two-stage removal of motion artifacts (section 4.2)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from fedauth.arrays import Floats
from fedauth.pulse.filtering import candidate_periods

_MULTIPLES = 4
_TAPS = 4
_FIRST_STEP = 0.01
_LARGEST_STEP = 0.1
_STEP_GAIN = 1e-3


def remove_artifacts(channels: Floats) -> Floats:
    """Return the pulse in band-passed (samples, channels), which needs two channels or more.

    Both stages run for the two shortest candidate periods, and the output with the least
    skewness and kurtosis wins.
    """
    periods = candidate_periods(channels[:, 0])[:2]
    cleaned = [cancel(*separate(channels, period)) for period in periods]
    return min(cleaned, key=_spikiness, default=channels[:, 0])


def separate(channels: Floats, period: int) -> tuple[Floats, Floats]:
    """Return the mixtures of the channels that repeat most and least after `period` samples.

    These are the heartbeat and the artifact of equation 5. Whitening comes first, or the loudest
    mixture would win instead of the most periodic.
    """
    basis, strengths, _ = np.linalg.svd(channels - channels.mean(axis=0), full_matrices=False)
    white = basis[:, strengths > 1e-6 * strengths[0]] * np.sqrt(len(channels))
    if white.shape[1] == 1:  # the channels are copies of each other
        return white[:, 0], np.zeros(len(white))
    lags = period * np.arange(1, _MULTIPLES + 1)
    lagged = np.sum([white[:-lag].T @ white[lag:] for lag in lags], axis=0)
    sources = white @ np.linalg.eigh(lagged + lagged.T).eigenvectors
    return sources[:, -1], sources[:, 0]


def cancel(pulse: Floats, artifact: Floats) -> Floats:
    """Subtract what an adaptive step-size LMS filter predicts of `pulse` from `artifact`.

    The step follows the gradient of the squared error with respect to the step itself. Updates
    are normalised by the input's power, so that a jolt cannot make the filter diverge. A window is
    too short to waste on convergence, so a first pass only trains the weights.
    """
    scale = pulse.std()
    history = sliding_window_view(np.pad(artifact, (_TAPS - 1, 0)), _TAPS)
    directions = history / (_TAPS + (history**2).sum(axis=1, keepdims=True))
    weights, sensitivity = np.zeros(_TAPS), np.zeros(_TAPS)
    step = _FIRST_STEP
    errors = np.empty(len(pulse))
    for now in [*range(len(pulse))] * 2:
        errors[now] = error = pulse[now] / scale - weights @ history[now]
        response = sensitivity @ history[now]
        weights += step * error * directions[now]
        sensitivity += (error - step * response) * directions[now]
        step = min(max(step + _STEP_GAIN * error * response, 0), _LARGEST_STEP)
    return errors * float(scale)


def _spikiness(pulse: Floats) -> float:
    return float(abs(stats.skew(pulse)) + stats.kurtosis(pulse, fisher=False))
