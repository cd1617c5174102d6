"""Following a table as it is written, or one too large to hold, in constant memory."""

import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fedauth.arrays import Floats
from fedauth.data.cells import Cells
from fedauth.data.clock import Clock, newest_first, restarts
from fedauth.data.columns import Columns, open_table
from fedauth.data.sensors import best_sensors, combine, gravity_is_estimated
from fedauth.data.settings import ReadingSettings
from fedauth.data.signs import has_ios_signs
from fedauth.data.tracks import choose, track_of
from fedauth.data.units import Units
from fedauth.errors import InputError
from fedauth.signals.channels import RATE
from fedauth.signals.gravity import REACH

_FIRST_LOOK = 200  # rows from which units are worked out
_LAST_LOOK = 5_000  # rows after which a stream that still makes no sense is refused
_MOST_WAITING = 200_000  # rows that may arrive while the clock advances by less than a block
_BLOCK = RATE // 2  # samples in the shortest block
_FILTER_MARGIN = RATE  # samples whose value could still change with rows to come


@dataclass(frozen=True)
class Block:
    """The next piece of a signal."""

    signal: Floats
    """(samples, 9) float32 at 50 Hz."""
    start: float
    """Seconds from the first row to this block's first sample. It never goes back."""
    after_gap: bool
    """True if it does not continue the block before, so that no window may span the two."""


def follow_stream(
    stream: io.BufferedIOBase, source: str, settings: ReadingSettings
) -> Iterator[Block]:
    """Yield the signal as its rows arrive: a second behind, or five where gravity is estimated."""
    table, columns = open_table(stream, source, settings)
    best_sensors(columns.sensors, source, columns.found)
    ios = has_ios_signs(columns.layout, None, settings, source)
    arriving = table.blocks(columns.wanted)

    first = None
    for cells in itertools.chain(arriving, [None]):
        if cells:
            first = replace(cells, frame=pl.concat([first.frame, cells.frame])) if first else cells
        if not first:
            raise InputError(f"{source}: no rows of data")
        if cells and len(first) < _FIRST_LOOK:
            continue
        try:
            follower = _Follower(first, columns, settings, ios=ios)
        except InputError:  # sensors often start on zeros, or one after the other
            if not cells or len(first) >= _LAST_LOOK:
                raise
        else:
            for cells in itertools.chain([first], arriving):
                yield from follower.take(cells)
            yield from follower.release(finished=True)
            return


class _Follower:
    """Holds the few seconds of rows that the next samples depend on."""

    def __init__(self, first: Cells, columns: Columns, settings: ReadingSettings, *, ios: bool):
        self._columns = columns
        self._clock = Clock.of(first, columns, settings)
        times = self._clock.seconds(first)
        if np.isnan(times).all() or newest_first(times):
            raise InputError(f"{columns.source}: the times do not rise; sort the rows by time")
        logged = {s: track_of(times, first.numbers(c), columns) for s, c in columns.sensors.items()}
        chosen = choose(logged, columns.source)
        self._units = Units.of(
            {sensor: logged[held] for sensor, held in chosen.items()},
            {sensor: columns.stated_unit(held) for sensor, held in chosen.items()},
            settings,
            ios=ios,
            source=columns.source,
        )
        self._axes = [column for held in chosen.values() for column in columns.sensors[held]]
        self._sensors = list(chosen)
        self._margin = _FILTER_MARGIN + (REACH if gravity_is_estimated(chosen) else 0)

        self._origin = float(times[np.isfinite(times)][0])
        self._rows_seen = 0
        self._times: Floats = np.empty(0)
        self._values: Floats = np.empty((0, len(self._axes)))
        self._settled = 0  # samples before this one have been dealt with
        self._next: int | None = None  # the sample that would continue the last block

    def take(self, cells: Cells) -> Iterator[Block]:
        times = self._clock.seconds(cells, rows_before=self._rows_seen)
        self._rows_seen += len(cells)
        timed = np.isfinite(times)
        times, values = times[timed], cells.numbers(self._axes)[timed]
        last = self._times[-1:] + self._origin
        breaks = restarts(np.r_[last, times]) - len(last)
        runs = zip(np.split(times, breaks), np.split(values, breaks), strict=True)
        for restarted, (run_times, run_values) in enumerate(runs):
            if restarted:  # carry on a second later, after a gap
                yield from self.release(finished=True)
                self._settled = (self._next or 0) + RATE
                self._origin = run_times[0] - self._settled / RATE
            self._times = np.r_[self._times, run_times - self._origin]
            self._values = np.vstack([self._values, run_values])
            yield from self.release(finished=False)

    def release(self, *, finished: bool) -> Iterator[Block]:
        """Yield the samples that no later row can change, and forget the rows behind them."""
        if not len(self._times):
            return
        until = int(self._times.max() * RATE) + (2 if finished else -self._margin)
        if until < self._settled + (0 if finished else _BLOCK):
            if len(self._times) > _MOST_WAITING:
                raise InputError(f"{self._columns.source}: the time column has stopped advancing")
            return
        readings = np.hsplit(self._values, len(self._sensors))
        tracks = {
            sensor: track_of(self._times, values, self._columns)
            for sensor, values in zip(self._sensors, readings, strict=True)
        }
        for stretch in combine(self._units.to_si(tracks))[0]:
            offset = round(stretch.start * RATE)
            start, stop = max(offset, self._settled), min(offset + len(stretch.signal), until)
            if start < stop:
                signal = stretch.signal[start - offset : stop - offset]
                yield Block(signal, start / RATE, after_gap=start != self._next)
                self._next = stop
        self._settled = until
        needed = self._times >= (np.inf if finished else (until - self._margin) / RATE)
        self._times, self._values = self._times[needed], self._values[needed]
