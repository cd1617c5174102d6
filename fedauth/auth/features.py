"""From recordings to what the encoder reads. VMD runs here, once per window."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedauth.arrays import Floats, Ints, Mask
from fedauth.auth.rhythm import rhythm
from fedauth.auth.settings import ModelSettings
from fedauth.auth.statistics import describe
from fedauth.auth.views import align
from fedauth.data import Recording
from fedauth.signals.channels import CHANNELS
from fedauth.signals.vmd import vmd
from fedauth.signals.windows import WINDOW, cut

KEPT_MODES = 5  # of 6; the last is noise
VMD_ITERATIONS = 30
_BATCH = 64  # windows at a time, which bounds memory


@dataclass(frozen=True)
class Features:
    """What is known of n windows."""

    modes: Floats
    """(n, 150, series): each aligned channel's modes."""
    recorded: Floats
    """(n, statistics) of the nine channels as recorded."""
    aligned: Floats
    """(n, statistics) of the six aligned channels."""
    rhythm: Floats
    """(n, statistics) of the shape of a step."""

    def __len__(self) -> int:
        return len(self.modes)

    def __getitem__(self, rows: slice | Ints | Mask) -> Self:
        return type(self)(*(field[rows] for field in vars(self).values()))

    @property
    def statistics(self) -> Floats:
        return np.concatenate([self.recorded, self.aligned, self.rhythm], axis=1)

    @classmethod
    def join(cls, parts: Sequence[Features]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(field) for field in fields))


def wanted(moving: Mask | bool, settings: ModelSettings) -> Mask:
    """Return which windows are of the kind that the model is for."""
    if settings.windows == "all":
        return np.ones_like(moving, bool)
    return np.asarray(moving == (settings.windows == "moving"))


def usable_windows(recordings: Iterable[Recording], settings: ModelSettings) -> Floats:
    """Return the de-noised windows of the kind that the model is for, (n, 150, 9)."""
    kept = [np.empty((0, WINDOW, CHANNELS), np.float32)]
    for recording in recordings:
        if recording.moving is None or wanted(recording.moving, settings):
            found = cut(recording.signal, hop=settings.hop)
            kept.append(found.windows[wanted(found.moving, settings)])
    return np.concatenate(kept)


def extract(windows: Floats, settings: ModelSettings) -> Features:
    """Describe windows, (n, 150, 9). The modes are stored in half precision."""
    if not len(windows):
        return extract(np.zeros((1, WINDOW, CHANNELS), np.float32), settings)[:0]
    batches = (windows[start : start + _BATCH] for start in range(0, len(windows), _BATCH))
    return Features.join([_extract(batch, settings) for batch in batches])


def _extract(windows: Floats, settings: ModelSettings) -> Features:
    recorded = np.ascontiguousarray(windows.mT)
    aligned = align(recorded)
    channels = np.concatenate([recorded, aligned], axis=1)  # (n, 15, 150)
    means = channels.mean(axis=2)
    channels -= means[..., None]
    if settings.vmd:
        modes, centres = vmd(channels, modes=KEPT_MODES + 1, iterations=VMD_ITERATIONS)
        modes, centres = modes[:, :, :KEPT_MODES], centres[:, :, :KEPT_MODES]
    else:
        modes, centres = channels[:, :, None], np.empty((*means.shape, 0), np.float32)
    views = slice(CHANNELS), slice(CHANNELS, None)
    first, second = (describe(means[:, view], modes[:, view], centres[:, view]) for view in views)
    return Features(
        modes[:, CHANNELS:].reshape(len(windows), -1, WINDOW).mT.astype(np.float16, order="C"),
        first,
        second,
        rhythm(recorded, aligned) if settings.rhythm else first[:, :0],
    )
