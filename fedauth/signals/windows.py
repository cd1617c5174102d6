"""Cutting a signal into the 3 s windows that the model sees."""

from dataclasses import dataclass

import numpy as np

from fedauth.arrays import Floats, Ints, Mask
from fedauth.signals.channels import ACCELERATION, RATE
from fedauth.signals.denoise import STUCK_SHARE, equal_values, lying_flat

WINDOW = 3 * RATE
"""Samples in a window."""
MOVING_SPREAD = 1.0
"""The spread of acceleration, in m/s², above which a second counts as moving."""


@dataclass(frozen=True)
class Cut:
    """The usable windows of one signal."""

    windows: Floats
    """(n, 150, 9) float32."""
    starts: Ints
    """(n,) the index of each window's first sample."""
    moving: Mask
    """(n,) judged from the signal alone."""
    dropped: dict[str, int]
    """How many windows were left out as "flat" and as "stuck"."""


def cut(signal: Floats, *, hop: int) -> Cut:
    """Cut a window from `signal`, (samples, 9), every `hop` samples, and keep the usable ones."""
    starts = np.arange(0, len(signal) - WINDOW + 1, hop)
    flat = _share(lying_flat(signal), starts) > 0.5
    stuck = (_share(equal_values(signal), starts) > STUCK_SHARE).any(axis=1) & ~flat
    starts = starts[~(flat | stuck)]
    samples = starts[:, None] + np.arange(WINDOW)
    windows = signal.astype(np.float32, copy=False).take(samples, axis=0)
    dropped = {"flat": int(flat.sum()), "stuck": int(stuck.sum())}
    return Cut(windows, starts, _moving(windows), dropped)


def _share(marked: Mask, starts: Ints) -> Floats:
    """The share of marked samples in each window, column by column."""
    counts = np.zeros((len(marked) + 1, *marked.shape[1:]), dtype=np.int32)
    np.cumsum(marked, axis=0, out=counts[1:])
    return np.asarray((counts[starts + WINDOW] - counts[starts]) / WINDOW)


def _moving(windows: Floats) -> Mask:
    """Whether most of each window's seconds are lively, so that one knock is not a walk."""
    seconds = windows[:, :, ACCELERATION].reshape(len(windows), WINDOW // RATE, RATE, 3)
    centred = seconds - np.einsum("nstc->nsc", seconds)[:, :, None] / RATE
    energy = np.einsum("nstc,nstc->ns", centred, centred) / RATE
    return np.asarray((energy > MOVING_SPREAD**2).mean(axis=1) > 0.5)
