"""The windows of some recordings that can speak for or against an owner, and those that cannot."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.features import wanted
from fedauth.auth.settings import ModelSettings
from fedauth.data import Recording
from fedauth.errors import NotEnoughEvidenceError
from fedauth.signals.channels import CHANNELS, RATE
from fedauth.signals.windows import WINDOW, cut


@dataclass(frozen=True)
class Evidence:
    """Usable windows, (n, 150, 9), in time order."""

    windows: Floats
    seconds: float
    """The time that they cover, with overlaps counted once."""
    unused: dict[str, int]
    """How many windows were left out, by reason."""

    @classmethod
    def gather(
        cls, recordings: Iterable[Recording], settings: ModelSettings, *, least_seconds: float
    ) -> Self:
        """Cut the recordings into windows, and raise if those cover too little time."""
        kept, samples = [np.empty((0, WINDOW, CHANNELS), np.float32)], 0
        unused: Counter[str] = Counter()
        for recording in recordings:
            found = cut(recording.signal, hop=settings.hop)
            keep = wanted(found.moving, settings)
            kept.append(found.windows[keep])
            samples += int(np.diff(found.starts[keep], prepend=-WINDOW).clip(max=WINDOW).sum())
            unused += Counter(found.dropped)
            unused.update("moving" if moving else "still" for moving in found.moving[~keep])
        if samples < least_seconds * RATE:
            reasons = ", ".join(f"{count} {reason}" for reason, count in unused.items())
            raise NotEnoughEvidenceError(
                f"not enough evidence: {samples / RATE:g} s of usable motion, but this needs "
                f"{least_seconds:g} s" + (f" (windows left out: {reasons})" if unused else "")
            )
        return cls(np.concatenate(kept), samples / RATE, dict(unused))
