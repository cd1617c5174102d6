"""One recording as a logging app saved it: a single table, or a table for each sensor."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedauth.data.clock import Clock, check_one_run
from fedauth.data.columns import Columns, open_table
from fedauth.data.files import File, check_size
from fedauth.data.reading import Reading
from fedauth.data.sensors import Sensor, best_sensors
from fedauth.data.settings import ReadingSettings
from fedauth.data.signs import has_ios_signs
from fedauth.data.tracks import choose, track_of
from fedauth.data.units import Units
from fedauth.errors import InputError, NotEnoughEvidenceError
from fedauth.signals.channels import RATE
from fedauth.signals.resample import LONGEST_STEP, Track, unbroken_spans
from fedauth.signals.windows import WINDOW

_EARLIEST_DATE = 1e9  # 2001, in seconds since 1970; a clock that shows less counts from elsewhere


@dataclass(frozen=True)
class Export:
    """An export whose headers have been checked, and whose rows have not been read."""

    source: str
    tables: dict[File, Columns]
    ios: bool
    settings: ReadingSettings

    @classmethod
    def open(cls, files: list[File], metadata: File | None, settings: ReadingSettings) -> Self:
        check_size(files)
        source = str(files[0]) if len(files) == 1 else files[0].folder
        headers, empty = {}, []
        for file in files:
            if columns := _header(file, settings, may_be_empty=len(files) > 1):
                headers[file] = columns
            else:
                empty.append(f"{file.name.name} is empty")

        holders: dict[Sensor, File] = {}
        for file, columns in headers.items():
            for sensor in columns.sensors:
                if (rival := holders.setdefault(sensor, file)) != file:
                    raise InputError(f"{rival} and {file} both hold the {sensor}; remove one")
        names = ", ".join(file.name.name for file in headers)
        found = headers[files[0]].found if len(files) == 1 else ", ".join(empty) or f"found {names}"
        needed = [holders[sensor] for sensor in best_sensors(holders, source, found)]
        tables = {file: headers[file] for file in needed}
        layout = tables[needed[0]].layout
        return cls(source, tables, has_ios_signs(layout, metadata, settings, source), settings)

    def read(self) -> Reading:
        """Return every stretch that can fill a window. It is an error to have none."""
        logged: dict[Sensor, Track] = {}
        stated: dict[Sensor, str | None] = {}
        for file, columns in self.tables.items():
            logged |= self._tracks(file, columns)
            stated |= {sensor: columns.stated_unit(sensor) for sensor in columns.sensors}
        chosen = choose(logged, self.source)
        began = max(float(logged[held].times[0]) for held in chosen.values())
        tracks = {
            sensor: Track(logged[held].times - began, logged[held].values)
            for sensor, held in chosen.items()
        }
        del logged  # hours of it are worth not holding twice
        stated = {sensor: stated[held] for sensor, held in chosen.items()}
        units = Units.of(tracks, stated, self.settings, ios=self.ios, source=self.source)
        tracks = units.to_si(tracks)

        reading = Reading.of(next(iter(self.tables.values())).layout.name, tracks, shortest=WINDOW)
        if not reading.recordings:
            raise NotEnoughEvidenceError(f"{self.source}: {_why_too_short(tracks)}")
        return replace(reading, units=units.names, began=began if began > _EARLIEST_DATE else None)

    def _tracks(self, file: File, columns: Columns) -> dict[Sensor, Track]:
        with file.open() as stream:
            table, _ = open_table(stream, str(file), self.settings, file_name=file.name.stem)
            cells = table.read(columns.wanted)
        times = Clock.of(cells, columns, self.settings).seconds(cells)
        if np.isnan(times).all():
            raise InputError(f"{file}: the time column is empty; give the rate with --set rate=HZ")
        values = {sensor: cells.numbers(axes) for sensor, axes in columns.sensors.items()}
        if all(np.isnan(readings[-1]).all() for readings in values.values()):
            times[-1] = np.nan  # an app that is killed leaves half a line, and so half a time
        check_one_run(times, cells)
        return {sensor: track_of(times, readings, columns) for sensor, readings in values.items()}


def _header(file: File, settings: ReadingSettings, *, may_be_empty: bool) -> Columns | None:
    """None for the bare header, or the nothing, that apps leave for a sensor the phone lacks."""
    if may_be_empty and not file.size:
        return None
    with file.open() as stream:
        table, columns = open_table(stream, str(file), settings, file_name=file.name.stem)
        return None if may_be_empty and not any(map(str.strip, table.body)) else columns


def _why_too_short(tracks: dict[Sensor, Track]) -> str:
    need = f"and a window takes {WINDOW // RATE} s"
    shortest = min(track.times[-1] - track.times[0] for track in tracks.values())
    overlap = max(min(track.times[-1] for track in tracks.values()), 0)
    longest = max((end - start for start, end in unbroken_spans(list(tracks.values()))), default=0)
    enough = (WINDOW - 1) / RATE
    if shortest < enough:
        return f"the recording lasts {shortest:.1f} s, {need}; record for longer"
    if overlap < enough:
        return f"the sensors overlap for {overlap:.1f} s, {need}; record them at the same time"
    if longest < enough:
        return (
            f"pauses of over {LONGEST_STEP} s leave {longest:.1f} s in one piece at most, {need}; "
            "keep the app awake while it records"
        )
    return f"too many samples are zero, missing or beyond any sensor's range, {need}"
