"""Thefts made by splicing held-out recordings, with the owner spliced onto herself as the control.

An owner's recordings are joined end to start in a random order, and windows run across the
seams. At each seam, every stranger takes over in turn. So a thief arrives by the same kind of
seam as the owner's next recording does, and a detector gains nothing by noticing seams.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.features import wanted
from fedauth.auth.settings import ModelSettings
from fedauth.data import Recording
from fedauth.signals.channels import RATE
from fedauth.signals.windows import WINDOW, cut

HORIZON = 60
"""Seconds that a thief keeps the phone. A later alarm is a miss."""


@dataclass(frozen=True)
class Stream:
    """The usable windows of a signal, (n, 150, 9), and the second at which each ends."""

    windows: Floats
    ends: Floats

    @classmethod
    def of(cls, signal: Floats, settings: ModelSettings) -> Self:
        found = cut(signal, hop=settings.hop)
        keep = wanted(found.moving, settings)
        return cls(found.windows[keep], (found.starts[keep] + WINDOW) / RATE)


@dataclass(frozen=True)
class Theft:
    """A thief who takes over from the owner."""

    before: int
    """How many of the owner's windows come first."""
    seam: Stream
    """The windows that hold some of each person."""
    thief: Stream

    @property
    def delays(self) -> Floats:
        """Seconds from the seam to the end of each window after it."""
        return np.concatenate([self.seam.ends - WINDOW / RATE, self.thief.ends])


@dataclass(frozen=True)
class Splices:
    """One owner's stream, and the thefts that branch off it."""

    own: Stream
    seconds: float
    """The motion in her stream: each held-out recording, once."""
    seams: Floats
    """The seconds at which she takes over from herself."""
    thefts: Sequence[Theft]

    @classmethod
    def make(
        cls,
        recordings: Sequence[Recording],
        thieves: Sequence[Thief],
        settings: ModelSettings,
        rng: np.random.Generator,
    ) -> Self:
        parts = _shuffled(recordings, settings, rng)
        signal, joints = np.concatenate(parts), np.cumsum([len(part) for part in parts])
        own = Stream.of(signal, settings)

        def thefts() -> Iterator[Theft]:
            for joint in joints:
                before = int(np.searchsorted(own.ends, joint / RATE, side="right"))
                for thief in thieves:
                    opening, stream = thief.arrivals[rng.choice(len(thief.arrivals))]
                    across = Stream.of(np.r_[signal[joint - WINDOW : joint], opening], settings)
                    mixed = across.ends > WINDOW / RATE
                    yield Theft(before, Stream(across.windows[mixed], across.ends[mixed]), stream)

        seconds = np.diff(own.ends, prepend=-np.inf).clip(max=WINDOW / RATE).sum()
        return cls(own, float(seconds), joints[:-1] / RATE, list(thefts()))

    def traces(self, judge: Callable[[Floats], Floats]) -> tuple[Floats, list[Floats]]:
        """Return what `judge` makes of her windows, and of each theft's from its seam on."""
        thieves = {id(theft.thief): theft.thief for theft in self.thefts}
        judged = {key: judge(stream.windows) for key, stream in thieves.items()}
        seams = [theft.seam.windows for theft in self.thefts]
        across = np.split(judge(np.concatenate(seams)), np.cumsum([len(s) for s in seams])[:-1])
        return judge(self.own.windows), [
            np.concatenate([seam, judged[id(theft.thief)]])
            for seam, theft in zip(across, self.thefts, strict=True)
        ]


@dataclass(frozen=True)
class Thief:
    """A stranger, who may arrive with any of her recordings and goes on with the others."""

    arrivals: Sequence[tuple[Floats, Stream]]
    """The samples that share a window with the owner's, and the windows from the seam on."""

    @classmethod
    def make(
        cls, recordings: Sequence[Recording], settings: ModelSettings, rng: np.random.Generator
    ) -> Self:
        parts = _shuffled(recordings, settings, rng)
        signals = (np.concatenate(parts[first:] + parts[:first]) for first in range(len(parts)))
        return cls([(s[: WINDOW - 1], Stream.of(s[: HORIZON * RATE], settings)) for s in signals])


def _shuffled(
    recordings: Sequence[Recording], settings: ModelSettings, rng: np.random.Generator
) -> list[Floats]:
    """Return the signals that hold a usable window, each cut to a whole number of hops."""
    signals = [r.signal[: len(r.signal) // settings.hop * settings.hop] for r in recordings]
    usable = [signal for signal in signals if len(Stream.of(signal, settings).ends)]
    return [usable[index] for index in rng.permutation(len(usable))]
