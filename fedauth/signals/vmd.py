"""Variational mode decomposition (Dragomiretskiy and Zosso, 2014), compiled and batched.

The method mirrors a signal before it takes the spectrum. That spectrum is the signal's DCT-II
up to a phase, and every step multiplies it by a real filter. So the iteration runs on the DCT
itself: real numbers, and half as many. The dual ascent is left out (tau = 0), which lets the
modes drop noise rather than add up to the signal exactly.
"""

import numba
import numpy as np
import scipy.fft
from joblib import Parallel, delayed

from fedauth.arrays import Floats
from fedauth.errors import InputError

_LANES = 32  # spectra are padded with zeros to a multiple of this, so that loops vectorise whole
_BATCH = 256  # signals whose modes still fit the processor's cache


def vmd(
    signals: Floats,
    *,
    modes: int = 6,
    alpha: float = 1000,
    tolerance: float = 1e-7,
    iterations: int = 500,
    workers: int = 1,
) -> tuple[Floats, Floats]:
    """Split each signal into narrow-band modes.

    `signals` is (..., samples). Returns the modes, (..., modes, samples), and their centre
    frequencies in cycles a sample, (..., modes), both float32. The centres start evenly spread
    and the modes keep that order. `tolerance` applies to the signal scaled to unit power, so
    the result does not depend on units. `workers=-1` uses every core.
    """
    *batch, samples = signals.shape
    if samples < 2 or modes < 1:
        raise InputError(f"VMD needs 2 samples and 1 mode at least, got {samples} and {modes}")
    if not np.isfinite(signals).all():
        raise InputError("VMD needs finite signals, but got NaN or infinity")
    rows = signals.reshape(-1, samples)
    waves = np.empty((len(rows), modes, samples), np.float32)
    centres = np.empty((len(rows), modes), np.float32)

    def solve(part: slice) -> None:
        scale = np.sqrt(np.mean(np.square(rows[part], dtype=float), axis=1, keepdims=True))
        scale[scale == 0] = 1
        spectra = np.zeros((len(scale), samples + -samples % _LANES), np.float32)
        spectra[:, :samples] = scipy.fft.dct((rows[part] / scale).astype(np.float32))
        bands = _iterate(spectra, samples, alpha, tolerance, iterations, centres[part])
        waves[part] = scipy.fft.idct(bands[..., :samples])
        waves[part] *= scale[..., None].astype(np.float32)

    parts = [slice(start, start + _BATCH) for start in range(0, len(rows), _BATCH)]
    Parallel(workers, backend="threading")(delayed(solve)(part) for part in parts)
    return waves.reshape(*batch, modes, samples), centres.reshape(*batch, modes)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _iterate(
    spectra: Floats, samples: int, alpha: float, tolerance: float, iterations: int, centres: Floats
) -> Floats:
    """Return each mode's spectrum, (signals, modes, bins), and fill in `centres`."""
    count, bins = spectra.shape
    modes = centres.shape[1]
    bands = np.zeros((count, modes, bins), np.float32)
    # Frequencies are scaled by the root of alpha, which saves a product in the inner loop.
    stretch = np.sqrt(alpha)
    frequency = (np.arange(bins) * stretch / (2 * samples)).astype(np.float32)
    zero, one = np.float32(0), np.float32(1)
    for row in range(count):
        residual = spectra[row].copy()
        centre = (np.arange(modes) * stretch / (2 * modes)).astype(np.float32)
        for _ in range(iterations):
            change = zero
            for mode in range(modes):
                middle, power, moment = centre[mode], zero, zero
                for i in range(bins):
                    old = bands[row, mode, i]
                    offset = frequency[i] - middle
                    new = (residual[i] + old) / (one + offset * offset)  # the Wiener filter
                    bands[row, mode, i] = new
                    step = new - old
                    residual[i] -= step
                    change += step * step
                    power += new * new
                    moment += new * new * frequency[i]
                if power > 0:
                    centre[mode] = moment / power
            if change <= tolerance * 2 * samples:
                break
        centres[row] = centre / stretch
    return bands
