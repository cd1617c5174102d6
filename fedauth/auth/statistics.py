"""Statistics of one view's modes: how strong, how fast, what shape, and what moves with what."""

import numpy as np
import scipy.fft

from fedauth.arrays import Floats

_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_BAND_EDGES = [1, 3, 5, 7, 10, 14, 19, 26, 36, 64]  # in thirds of a hertz, for 3 s windows
_LAGS = slice(10, 82)  # 0.2 to 1.6 s: a step and a stride
_FIRST_HIGH_MODE = 2


def describe(means: Floats, modes: Floats, centres: Floats) -> Floats:
    """Return (n, statistics) for means (n, channels), modes (n, channels, k, samples) and their
    centre frequencies (n, channels, k)."""
    signal, spread = standardise(modes.sum(axis=2))
    slope, slope_spread = standardise(np.gradient(signal, axis=2))
    high, _ = standardise(modes[:, :, min(_FIRST_HIGH_MODE, modes.shape[2] - 1) :].sum(axis=2))
    parts = [
        means,
        np.log(np.vecdot(modes, modes) / modes.shape[3] + 1e-6),
        np.log(centres + 2e-3),
        np.log(spread),
        np.log(slope_spread),
        np.sort(signal)[..., (_QUANTILES * signal.shape[2]).astype(int)],
        *_moments(signal),
        *_moments(slope),
        _band_powers(signal),
        _autocorrelation(signal),
        *_couplings(signal, slope, high),
    ]
    return np.concatenate([part.reshape(len(means), -1) for part in parts], axis=1, dtype="f4")


def standardise(x: Floats) -> tuple[Floats, Floats]:
    """Return each channel with mean 0 and spread 1, and the spread that it had."""
    x = x - x.mean(axis=2, keepdims=True)
    spread = np.sqrt(np.vecdot(x, x) / x.shape[2])[..., None] + 1e-5
    return x / spread, spread


def _moments(x: Floats) -> tuple[Floats, Floats]:
    square = x * x
    return np.vecdot(square, x) / x.shape[2], np.log(np.vecdot(square, square) / x.shape[2] + 1e-3)


def _band_powers(x: Floats) -> Floats:
    power = np.abs(scipy.fft.rfft(x * np.hanning(x.shape[2]).astype(x.dtype))) ** 2
    return np.asarray(np.log(np.add.reduceat(power, _BAND_EDGES, axis=2)[..., :-1] + 0.1))


def _autocorrelation(x: Floats) -> Floats:
    """The channels' mean autocorrelation, three lags to a value."""
    power = (np.abs(scipy.fft.rfft(x, 256)) ** 2).mean(axis=1)
    overlap = x.shape[2] - np.arange(_LAGS.start, _LAGS.stop)
    return np.asarray((scipy.fft.irfft(power)[:, _LAGS] / overlap).reshape(len(x), -1, 3).mean(2))


def _couplings(signal: Floats, slope: Floats, high: Floats) -> list[Floats]:
    """Mean products of each pair of channels. Those of third order show asymmetry in a stride."""
    i, j = np.triu_indices(signal.shape[1], 1)
    square, (bursts, _) = signal * signal, standardise(slope * slope)
    second = [(signal, signal), (slope, slope), (high, high), (signal, slope), (bursts, bursts)]
    third = [(square, signal), (signal, square), (square, slope), (slope, square)]
    return [(a @ b.mT)[:, i, j] / signal.shape[2] for a, b in second + third]
