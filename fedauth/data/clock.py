"""A table's time column, in whatever unit it counts, as seconds."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.data.cells import Cells
from fedauth.data.columns import Columns, split_name
from fedauth.data.settings import ReadingSettings
from fedauth.errors import InputError
from fedauth.signals.resample import LONGEST_STEP

_UNITS = {
    r"s|secs?|seconds?(elapsed)?": 1.0,
    r"ms|msecs?|milli\w*": 1e-3,
    r"[uμ]s|usecs?|micro\w*": 1e-6,
    r"ns|nsecs?|nano\w*": 1e-9,
}
# Just under a factor of 1,000 wide, so that one unit at most fits, and a row counter fits none.
_SHORTEST_STEP, _LONGEST_STEP = 0.00101, 0.99  # s


@dataclass(frozen=True)
class Clock:
    """How one table tells the time."""

    column: int | None
    step: float | None
    """Seconds for each unit of the column, or for each row without one. None for date-times."""
    time_format: str | None = None

    @classmethod
    def of(cls, cells: Cells, columns: Columns, settings: ReadingSettings) -> Self:
        """Work it out from the settings, the header, or failing both the first rows."""
        if columns.time is None:
            return cls(None, 1 / (columns.rate or np.nan))
        if settings.time_format or cells.holds_clock_times(columns.time):
            return cls(columns.time, None, settings.time_format)
        name = columns.names[columns.time]
        bare, unit = split_name(name)
        for said in (settings.time_unit, unit, bare, columns.layout.time_unit):
            for pattern, step in _UNITS.items():
                if said and re.fullmatch(pattern, said):
                    return cls(columns.time, step)
        counts = cells.numbers([columns.time])[:, 0]
        return cls(columns.time, seconds_per_unit(counts, f"{cells.source}, column {name!r}"))

    def seconds(self, cells: Cells, *, rows_before: int = 0) -> Floats:
        """The time of each row, or NaN where it has none."""
        if self.column is None:
            counts = np.arange(rows_before, rows_before + len(cells), dtype=float)
        elif self.step is None:
            return cells.clock_times(self.column, self.time_format)
        else:
            counts = cells.numbers([self.column])[:, 0]
        return counts * (self.step or np.nan)


def seconds_per_unit(counts: Floats, source: str) -> float:
    """The one unit under which `counts` are the times of a phone's sensor."""
    steps = np.sort(np.abs(np.diff(counts[np.isfinite(counts)])))
    if not len(steps):
        raise InputError(f"{source}: fewer than two rows have a time; record for longer")
    usual = steps[: max(1, int(len(steps) * 0.9))].mean() or steps.mean()  # without the pauses
    for step in _UNITS.values():
        if _SHORTEST_STEP <= usual * step <= _LONGEST_STEP:
            return step
    raise InputError(
        f"{source}: rows are {usual:.3g} apart, which does not tell the unit of time; give it with "
        "--set time_unit=s|ms|us|ns, or the rows a second with --set rate=HZ"
    )


def restarts(times: Floats) -> Ints:
    """The rows at which the clock goes back by more than logging out of turn would explain."""
    known = np.flatnonzero(np.isfinite(times))
    return known[1:][np.diff(times[known]) < -LONGEST_STEP]


def newest_first(times: Floats) -> bool:
    steps = np.diff(times)
    return bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))


def check_one_run(times: Floats, cells: Cells) -> None:
    """Refuse a table that holds several recordings, which sorting would shuffle together."""
    if len(back := restarts(-times if newest_first(times) else times)):
        raise InputError(
            f"{cells.source}, line {cells.lines[back[0]]}: the time goes back; sort the rows by "
            "time, or give each recording a file of its own"
        )
