"""Random perturbations of windows: the paper's attack, and the requester's decoys."""

import numpy as np
import scipy.fft

from fedauth.arrays import Floats
from fedauth.signals.channels import RATE, STANDARD_GRAVITY

# A common phone's limits: 8 g of acceleration, and 2,000 degrees a second.
_SENSOR_RANGE = np.repeat([8 * STANDARD_GRAVITY, np.radians(2000), STANDARD_GRAVITY], 3)


def perturb(windows: Floats, strength: float, colour: float, rng: np.random.Generator) -> Floats:
    """Add noise to (n, samples, 9) windows, within the sensors' range.

    Its spread is `strength` times each channel's own. Above 1 Hz its power falls as frequency
    to the power `colour`: 0 is white, 1 pink and 2 brown.
    """
    samples = windows.shape[1]
    gain = np.maximum(scipy.fft.rfftfreq(samples, 1 / RATE), 1) ** (-colour / 2)
    spectrum = scipy.fft.rfft(rng.uniform(-1, 1, windows.shape), axis=1) * gain[:, None]
    noise = scipy.fft.irfft(spectrum, samples, axis=1)
    noise *= strength * windows.std(axis=1, keepdims=True) / noise.std(axis=1, keepdims=True)
    return np.asarray(np.clip(windows + noise, -_SENSOR_RANGE, _SENSOR_RANGE), np.float32)
