"""The shape of a step, whatever the pace, the phone's angle or the side that it is carried on."""

import numpy as np
import scipy.fft

from fedauth.arrays import Floats
from fedauth.auth.statistics import standardise
from fedauth.auth.views import SYMMETRIC
from fedauth.signals.channels import ACCELERATION, GRAVITY, RATE, ROTATION
from fedauth.signals.windows import WINDOW

_HARMONICS = np.arange(1, 7)
_OWN_LAGS, _CROSS_LAGS = (2, 4, 7, 11, 16), (2, 5)  # samples
_PADDED = 1024
_STEP_BINS = np.arange(26, 66)  # of the padded spectrum: 1.3 to 3.2 steps a second
_STEP_BAND = 0.2  # the spread of the filter around the step rate, as a share of it
_TAPER = np.hanning(WINDOW + 2)[1:-1].astype(np.float32)


def rhythm(recorded: Floats, aligned: Floats) -> Floats:
    """Return (n, statistics) for the two views, (n, 9, 150) and (n, 6, 150)."""
    acceleration = recorded[:, ACCELERATION]
    vectors = [
        acceleration + recorded[:, GRAVITY],
        aligned[:, 1:3],
        recorded[:, ROTATION],
        np.gradient(acceleration, axis=2),
    ]
    sizes, _ = standardise(np.stack([np.linalg.norm(v, axis=1) for v in vectors], axis=1))
    aligned, _ = standardise(aligned)
    channels = np.concatenate([aligned[:, SYMMETRIC], sizes], axis=1)
    rate, phase = follow_steps(sizes[:, 0])
    steps = _harmonics(channels, phase, _HARMONICS)
    limps = _harmonics(aligned, phase, _HARMONICS - 0.5)  # how left and right steps differ
    parts = [np.log(rate), steps.real, steps.imag, abs(steps), abs(limps), *_lagged(channels)]
    return np.concatenate([part.reshape(len(rate), -1) for part in parts], axis=1, dtype="f4")


def follow_steps(force: Floats) -> tuple[Floats, Floats]:
    """Return steps a second, (n,), and each sample's phase, (n, 150), which gains 2π a step."""
    spectrum = abs(scipy.fft.rfft(force * _TAPER, _PADDED))
    peaks = spectrum[:, _STEP_BINS] + 0.3 * spectrum[:, 2 * _STEP_BINS]
    rate = (_STEP_BINS[peaks.argmax(axis=1)] * RATE / _PADDED).astype(np.float32)
    frequencies = np.arange(256, dtype=np.float32) * (RATE / 256)
    band = np.exp(-0.5 * np.minimum((frequencies / rate[:, None] - 1) / _STEP_BAND, 8) ** 2)
    analytic = scipy.fft.ifft(scipy.fft.fft(force, 256) * band)[:, :WINDOW]
    return rate, np.unwrap(np.angle(analytic))


def _harmonics(channels: Floats, phase: Floats, orders: np.ndarray) -> np.ndarray:
    """The Fourier series of each channel's mean step, with its amplitudes' roots."""
    angles = phase[..., None] * orders.astype(np.float32)
    weighted = channels * (np.sqrt(_TAPER) / np.sqrt(_TAPER).sum())
    series = weighted @ np.cos(angles) - 1j * (weighted @ np.sin(angles))
    return np.asarray(series / np.sqrt(abs(series) + 1e-6))


def _lagged(x: Floats) -> list[Floats]:
    """Mean products of a channel's past with its own present, and with every channel's."""
    square = x * x
    own = [
        np.vecdot(now[..., lag:], past[..., :-lag])
        for lag in _OWN_LAGS
        for now, past in [(x, x), (square, x), (x, square)]
    ]
    cross = [x[..., lag:] @ x[..., :-lag].mT for lag in _CROSS_LAGS]
    return [products / WINDOW for products in own + cross]
