"""What a table's header means: its layout, its clock, and each sensor's columns and unit."""

import functools
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fedauth.data.layouts import LAYOUTS, Layout
from fedauth.data.sensors import Sensor
from fedauth.data.settings import ReadingSettings
from fedauth.data.table import Table
from fedauth.errors import InputError

_UNIT = re.compile(
    r"\s*[(\[](.*)[)\]]\s*$"
    r"|[ _](?:in )?([mun]?s|secs?|(?:milli|micro|nano)s?|(?:milli|micro|nano)?seconds"
    r"|m?g|m[/_p]?s\^?2|(?:rad|deg)[/_p]?s|dps)$"
)


@dataclass(frozen=True)
class Columns:
    source: str
    names: Sequence[str]
    layout: Layout
    time: int | None
    """None where rows are timed by `rate`."""
    rate: float | None
    sensors: Mapping[Sensor, list[int]]
    """The positions of x, y and z."""

    @property
    def wanted(self) -> list[int]:
        """No other column is ever read, so a location in the same table stays there."""
        axes = [column for columns in self.sensors.values() for column in columns]
        return axes if self.time is None else [self.time, *axes]

    @property
    def found(self) -> str:
        return _found(self.names)

    def stated_unit(self, sensor: Sensor) -> str | None:
        units = {split_name(self.names[column])[1] for column in self.sensors[sensor]} - {""}
        if len(units) > 1:
            raise InputError(
                f"{self.source}: the {sensor} columns mix units ({', '.join(sorted(units))})"
            )
        return units.pop() if units else self.layout.units.get(sensor)


def open_table(
    stream: io.BufferedIOBase, source: str, settings: ReadingSettings, *, file_name: str = ""
) -> tuple[Table, Columns]:
    """Open a table of motion. Columns called just x, y and z belong to the file's namesake."""

    def is_header(names: Sequence[str]) -> bool:
        return any(_candidates(names, _layout(names), settings, file_name).values())

    table = Table.find(stream, source, is_header=is_header)
    layout = _layout(table.names)
    sensors = {
        sensor: _one_of_each(table, sensor, axes)
        for sensor, axes in _candidates(table.names, layout, settings, file_name).items()
        if axes
    }
    time = _time_column(table, layout, settings)
    rate = settings.rate or layout.rate
    if sensors and time is None and not rate:
        raise InputError(
            f"{source}: no time column ({_found(table.names)}); name it with --set "
            "time_column=NAME, or give the rows a second with --set rate=HZ"
        )
    return table, Columns(source, table.names, layout, time, rate, sensors)


@functools.lru_cache(maxsize=1024)
def split_name(name: str) -> tuple[str, str]:
    """Split "Accel X (m/s²)" or "accelX_m/s2" into a bare name, "accelx", and a unit."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]+$)", " ", unicodedata.normalize("NFKC", name))
    words = words.lower().strip()
    unit = ""
    if stated := _UNIT.search(words):
        words, unit = words[: stated.start()], (stated[1] or stated[2] or "").strip()
    return re.sub(r"[\W_]", "", words), unit


def names_a_sensor(file_name: str) -> bool:
    """Whether a file such as "Gyroscope" is one of several that make up a recording."""
    bare, _ = split_name(file_name)
    patterns = (pattern for layout in LAYOUTS for pattern in layout.sensors.values())
    return len(bare) > 2 and any(re.fullmatch(pattern, bare) for pattern in patterns)


def _layout(names: Sequence[str]) -> Layout:
    spellings = [s for bare, unit in map(split_name, names) for s in (bare, f"{bare} {unit}")]

    def marked(mark: str) -> bool:
        return any(re.fullmatch(mark, spelling) for spelling in spellings)

    return next(layout for layout in LAYOUTS if all(map(marked, layout.marks)))


def _candidates(
    names: Sequence[str], layout: Layout, settings: ReadingSettings, file_name: str
) -> dict[Sensor, dict[str, list[int]]]:
    """For each sensor and axis, the columns that could hold it."""
    chosen = {
        Sensor.TOTAL: settings.accelerometer_columns,
        Sensor.ROTATION: settings.gyroscope_columns,
    }
    taken = {name.lower() for axes in chosen.values() for name in axes or ()}
    candidates: dict[Sensor, dict[str, list[int]]] = {s: defaultdict(list) for s in Sensor}
    for position, name in enumerate(names):
        for sensor, axes in chosen.items():
            for axis, given in zip("xyz", axes or (), strict=False):
                if given.lower() == name.lower():
                    candidates[sensor][axis].append(position)
        bare = split_name(name)[0].replace("axis", "")
        if bare in ("x", "y", "z"):
            bare = split_name(file_name)[0] + bare if names_a_sensor(file_name) else ""
        for sensor, pattern in layout.sensors.items():
            match = re.fullmatch(f"(?:{pattern})(?P<end>[xyz])|(?P<start>[xyz])(?:{pattern})", bare)
            if match and not chosen.get(sensor) and name.lower() not in taken:
                candidates[sensor][match["end"] or match["start"]].append(position)
    return candidates


def _one_of_each(table: Table, sensor: Sensor, axes: Mapping[str, list[int]]) -> list[int]:
    option = "gyroscope_columns" if sensor is Sensor.ROTATION else "accelerometer_columns"
    for axis in "xyz":
        if axis not in axes:
            raise InputError(
                f"{table.source}: the {sensor} has no {axis} column ({_found(table.names)}); "
                "record all three axes"
            )
        if len(axes[axis]) > 1:
            rivals = " and ".join(repr(table.names[column]) for column in axes[axis])
            raise InputError(
                f"{table.source}: {rivals} could each be the {sensor}'s {axis}; remove one, or "
                f"choose with --set {option}=X,Y,Z"
            )
    return [axes[axis][0] for axis in "xyz"]


def _time_column(table: Table, layout: Layout, settings: ReadingSettings) -> int | None:
    if settings.rate:
        return None
    if settings.time_column:
        names = [name.lower() for name in table.names]
        if settings.time_column.lower() not in names:
            raise InputError(
                f"{table.source}: no column {settings.time_column!r} ({_found(table.names)})"
            )
        return names.index(settings.time_column.lower())
    for pattern in layout.time:
        for position, name in enumerate(table.names):
            if re.fullmatch(pattern, split_name(name)[0]):
                return position
    return None


def _found(names: Sequence[str]) -> str:
    """List a header for a message. Numbers are no names, and could be somebody's location."""
    words = [name[:30] for name in names if re.match(r"[^\W\d]", name) and name.isprintable()]
    if not words:
        return "found no row of column names"
    return f"found {', '.join(words[:12])}{', ...' if len(words) > 12 else ''}"
