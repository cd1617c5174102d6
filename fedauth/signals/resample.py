"""From sensors with uneven clocks of their own to one even clock, for any rate and channels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import convolve1d

from fedauth.arrays import Floats

LONGEST_STEP = 0.25
"""Seconds between two samples beyond which nothing is interpolated: that is a gap."""

_SAME_TIME = 1e-6  # s
_BURSTS_FROM = 0.3  # the share of very short steps; wholly random times have 0.22
_FILTER_REACH = 10  # output samples either side
_MOST_OVERSAMPLING = 40
_PIECE = 1 << 14  # samples interpolated at a time


@dataclass(frozen=True)
class Track:
    """One sensor's readings."""

    times: Floats
    """(samples,) float64 seconds, strictly increasing."""
    values: Floats
    """(samples, channels). To be resampled, all must be finite."""

    @classmethod
    def at_rate(cls, values: Floats, rate: float) -> Track:
        """Give a clock to readings that were taken `rate` times a second."""
        return cls(np.arange(len(values)) / rate, values)

    @classmethod
    def in_order(cls, times: Floats, values: Floats) -> Track:
        """Build a track from rows as they were logged: unsorted, repeated, or without a reading."""
        return cls._sorted(times, values)._without_ties()

    @classmethod
    def from_logger(cls, times: Floats, values: Floats) -> Track:
        """As `in_order`, for an app that may repeat readings, and time them as they reach it."""
        return cls._sorted(times, values).without_holds()._without_bursts()._without_ties()

    @classmethod
    def _sorted(cls, times: Floats, values: Floats) -> Track:
        if (times[1:] >= times[:-1]).all() and not np.isnan(times.sum() + values.sum()):
            return cls(times, values)
        present = np.flatnonzero(~(np.isnan(times) | np.isnan(values).all(axis=1)))
        order = present[np.argsort(times[present], kind="stable")]
        return cls(times[order], values[order])

    def _without_ties(self) -> Track:
        last = np.diff(self.times, append=np.inf) > _SAME_TIME
        return self if last.all() else Track(self.times[last], self.values[last])

    def _without_bursts(self) -> Track:
        """Spread readings that arrived together over the time since the ones before them."""
        steps = np.diff(self.times)
        running = steps[steps <= LONGEST_STEP]
        usual = running.mean() if len(running) else 0
        together = steps < usual / 4
        if np.count_nonzero(together) <= _BURSTS_FROM * len(steps):
            return self
        last = np.flatnonzero(np.r_[~together, True])
        sizes, waits = np.diff(last, prepend=-1), np.diff(self.times[last], prepend=-np.inf)
        spacing = np.where(waits > LONGEST_STEP, np.minimum(usual, waits / sizes), waits / sizes)
        before_last = np.repeat(last, sizes) - np.arange(len(self.times))
        times = np.repeat(self.times[last], sizes) - before_last * np.repeat(spacing, sizes)
        return Track(times, self.values)

    def without_holds(self) -> Track:
        """Drop the copies with which a logger fills the rows between a sensor's updates.

        A value that stays for longer than a gap would be is a stuck sensor. That and a row of
        zeros are faults, and are left for de-noising to find.
        """
        if len(self.times) < 2:
            return self
        fresh = np.r_[True, (self.values[1:] != self.values[:-1]).any(axis=1)]
        if fresh.all():
            return self
        held_for = np.diff(self.times[fresh], append=np.inf)
        keep = fresh | (held_for > LONGEST_STEP)[np.cumsum(fresh) - 1]
        keep[~keep] = ~self.values[~keep].any(axis=1)
        return self if keep.all() else Track(self.times[keep], self.values[keep])

    @property
    def rate(self) -> float:
        """Samples a second, leaving out pauses; 0 where there are too few samples to tell."""
        steps = np.diff(self.times)
        if not len(steps):
            return 0.0
        if steps.max() > LONGEST_STEP:
            steps = steps[steps <= max(LONGEST_STEP, 2 * float(np.median(steps)))]
        # The mean, as the median would count only the bursts of a clock that ticks in bursts.
        return float(1 / steps.mean())

    def around(self, start: float, end: float) -> Track:
        """The fewest samples that reach from `start` to `end`."""
        first = max(int(np.searchsorted(self.times, start + _SAME_TIME, side="right")) - 1, 0)
        stop = int(np.searchsorted(self.times, end - _SAME_TIME)) + 1
        return Track(self.times[first:stop], self.values[first:stop])


def unbroken_spans(tracks: Sequence[Track]) -> Iterator[tuple[float, float]]:
    """Yield the start and end of each period in which every track runs without a gap."""
    starts, ends = [], []
    for track in tracks:
        gaps = np.flatnonzero(np.diff(track.times) > LONGEST_STEP)
        starts += [track.times[:1], track.times[gaps + 1]]
        ends += [track.times[gaps], track.times[-1:]]
    edges = np.concatenate(starts + ends)
    order = np.argsort(edges, kind="stable")
    running = np.cumsum(np.where(order < len(edges) // 2, 1, -1))
    for edge in np.flatnonzero(running == len(tracks)):
        yield float(edges[order[edge]]), float(edges[order[edge + 1]])


def ticks(start: float, end: float, rate: float, *, origin: float = 0) -> Floats:
    """The times from `start` to `end` at which a clock that ticked at `origin` ticks."""
    first = math.ceil((start - _SAME_TIME - origin) * rate)
    last = math.floor((end + _SAME_TIME - origin) * rate)
    return origin + np.arange(first, last + 1) / rate


def resample(track: Track, times: Floats, rate: float) -> Floats:
    """Return the track's values at `times`: two or more `ticks` at `rate` in one unbroken span.

    A track that is faster than `rate` is first filtered, so that nothing above half of `rate`
    folds down. Interpolation is a monotone cubic, which cannot overshoot however uneven the clock.
    """
    track = track.around(times[0], times[-1])
    if len(track.times) == len(times) and np.abs(track.times - times).max() <= _SAME_TIME:
        return track.values
    factor = min(math.ceil(track.rate / rate - 0.1), _MOST_OVERSAMPLING)
    if factor <= 1:
        return _interpolate(track, times)
    fine = _interpolate(track, np.linspace(times[0], times[-1], (len(times) - 1) * factor + 1))
    reach = _FILTER_REACH * factor
    padded = np.pad(fine, ((reach, reach), (0, 0)), mode="reflect", reflect_type="odd")
    return np.asarray(convolve1d(padded, _low_pass(factor), axis=0)[reach:-reach:factor])


def _interpolate(track: Track, times: Floats) -> Floats:
    """Piece by piece, as the cubic's coefficients take many times the memory of the readings."""
    pieces = []
    for piece in np.array_split(times, len(times) // _PIECE + 1):
        near = track.around(piece[0] - 2 * LONGEST_STEP, piece[-1] + 2 * LONGEST_STEP)
        pieces.append(PchipInterpolator(near.times, near.values)(piece))
    return np.concatenate(pieces)


def _low_pass(factor: int) -> Floats:
    """A windowed sinc that passes half of the amplitude at 0.45 of the output rate."""
    offsets = np.arange(-_FILTER_REACH * factor, _FILTER_REACH * factor + 1) / factor
    taps = np.sinc(0.9 * offsets) * np.kaiser(len(offsets), 5)
    return np.asarray(taps / taps.sum())
