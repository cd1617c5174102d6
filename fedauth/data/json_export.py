"""Sensor Logger's JSON export: one list of every sensor's samples, and a record of metadata."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fedauth.data.files import File
from fedauth.data.interpretation import Log
from fedauth.data.layouts import SENSOR_LOGGER
from fedauth.data.names import best_holders
from fedauth.data.reading import Reading
from fedauth.data.sensors import Sensor, require_sensors
from fedauth.data.settings import ReadingSettings
from fedauth.data.signs import METADATA_FIELDS, has_ios_signs
from fedauth.data.stretches import read_log
from fedauth.errors import InputError
from fedauth.nesting import parse_json
from fedauth.signals.resample import Track

LARGEST_JSON = 512 << 20
"""Bytes. The text is held whole while it is parsed."""

_OPENING = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*\{[^{}]*"sensor"\s*:')
_MOTION = re.compile("|".join(SENSOR_LOGGER.sensors.values()), re.IGNORECASE)


def is_json_export(file: File) -> bool:
    if file.name.suffix.lower() != ".json":
        return False
    with file.open() as stream:
        return bool(_OPENING.match(stream.read(4096)))


@dataclass(frozen=True)
class JsonExport:
    file: File
    settings: ReadingSettings

    def __post_init__(self) -> None:
        if self.file.size > LARGEST_JSON:
            raise InputError(
                f"{self.file}: over the limit of {LARGEST_JSON >> 20} MiB for JSON; export the "
                "recording as CSV"
            )

    @property
    def source(self) -> str:
        return str(self.file)

    def read(self) -> Reading:
        records = self._records()
        offers = {
            sensor: names
            for sensor, pattern in SENSOR_LOGGER.sensors.items()
            if (names := [name for name in records.samples if re.fullmatch(pattern, name)])
        }
        require_sensors(offers, self.source, f"found {', '.join(records.samples) or 'no motion'}")
        tracks: dict[Sensor, Track] = {}
        for sensor, name in best_holders(offers, self.source).items():
            rows = np.array(records.samples[name]).reshape(-1, 4)
            rows[~(np.abs(rows) < 1e30)] = np.nan
            tracks[sensor] = Track.from_logger(rows[:, 0] * 1e-9, rows[:, 1:])
        ios = has_ios_signs(
            SENSOR_LOGGER,
            self.settings,
            self.source,
            metadata=records.metadata,
            sensor_names=records.samples,
        )
        stated = {sensor: SENSOR_LOGGER.units.get(sensor) for sensor in tracks}
        return read_log(Log(self.source, SENSOR_LOGGER, tracks, stated, ios), self.settings)

    def _records(self) -> _Records:
        records = _Records(self.source)
        with self.file.open() as stream:
            try:
                parse_json(stream.read().decode("utf-8-sig"), records.take)
            except ValueError as error:
                raise InputError(
                    f"{self.file}: damaged JSON ({error}); export the recording again"
                ) from error
        return records


@dataclass
class _Records:
    """Keeps the motion and the signs as the records are parsed, and nothing of any other."""

    source: str
    samples: dict[str, array[float]] = field(
        default_factory=lambda: defaultdict(lambda: array("d"))
    )
    """Time, x, y and z of one sample after another, under each sensor's name in lower case."""
    metadata: dict[str, str] = field(default_factory=dict)

    def take(self, record: dict[str, Any]) -> None:
        name = str(record.get("sensor")).lower()
        if name == "metadata":
            self.metadata = {key: str(record.get(key)).lower() for key in METADATA_FIELDS}
        elif name in self.samples or _MOTION.fullmatch(name):
            cells = map(record.get, ("time", "x", "y", "z"))
            try:
                self.samples[name].extend([np.nan if c in (None, "") else float(c) for c in cells])
            except TypeError, ValueError, OverflowError:
                raise InputError(
                    f"{self.source}: sample {len(self.samples[name]) // 4 + 1} of the {name} is "
                    "not made of numbers; correct it, or export the recording again"
                ) from None
