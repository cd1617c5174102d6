"""What every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass

from fedauth.arrays import Floats


@dataclass(frozen=True)
class Recording:
    """One unbroken stretch of motion, so that no window spans a gap."""

    signal: Floats
    """(samples, 9) float32 at 50 Hz, in the channels of `fedauth.signals.channels`."""
    visit: int = 0
    """Which of the person's visits it comes from, counted in time order."""
    moving: bool | None = None
    """What the data set's own labels say, where it has any."""
    start: float = 0.0
    """Seconds from the beginning of the files it was read from to its first sample."""


@dataclass(frozen=True)
class DataSet:
    """People whose recordings are read one person at a time, from any thread."""

    name: str
    people: tuple[str, ...]
    recordings: Callable[[str], list[Recording]]
    fingerprint: str
    """Changes whenever the recordings do."""
    synthetic: bool = False
    credit: str = ""
    """Whom to cite wherever results appear."""
