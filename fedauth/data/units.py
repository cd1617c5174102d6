"""From the units and signs that a file uses to SI units with Android's signs.

A unit that is not stated is worked out from physics, and one that is stated is checked against
it: gravity is the same for everyone, and a carried phone cannot turn without being shaken.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedauth.arrays import Floats, Mask
from fedauth.data.sensors import Sensor
from fedauth.data.settings import ReadingSettings
from fedauth.errors import InputError
from fedauth.signals.channels import STANDARD_GRAVITY
from fedauth.signals.resample import Track

_TO_SI = {
    "m/s2": 1.0,
    "g": STANDARD_GRAVITY,
    "mg": STANDARD_GRAVITY / 1000,
    "rad/s": 1.0,
    "deg/s": np.pi / 180,
}
_ACCELERATIONS = {"m/s2": r"m\W?[_p]?s(ec)?\W*2?|m/s/s", "g": r"g|g.?force", "mg": r"mg"}
_ROTATIONS = {"rad/s": r"rad.*", "deg/s": r"(deg|\W+/s).*|dps"}

_GRAVITY_WITHIN = (0.7, 1.4)  # g
_HARDEST_SHAKING = 2.5  # g
_MOST_PIECES = 500
_WILD = 10  # times the size of a track's larger samples
# Rotation's spread over acceleration's, in rad/s per m/s². Degrees make it 57 times as large.
_RADIANS_BELOW, _DEGREES_ABOVE = 1.5, 3.0


@dataclass(frozen=True)
class Units:
    """The units and signs of some sensors' readings."""

    names: Mapping[Sensor, str]
    ios: bool

    @classmethod
    def of(
        cls,
        tracks: Mapping[Sensor, Track],
        stated: Mapping[Sensor, str | None],
        settings: ReadingSettings,
        *,
        ios: bool,
        source: str,
    ) -> Self:
        """Take each from the settings, else from what the file states, else from the readings."""
        known = {sensor: _known(sensor, stated[sensor], settings, source) for sensor in tracks}
        names = {
            sensor: _by_gravity(tracks[sensor], known[sensor], f"{source}: the {sensor}")
            for sensor in (Sensor.GRAVITY, Sensor.TOTAL)
            if sensor in tracks
        }
        if Sensor.LINEAR in tracks:
            names[Sensor.LINEAR] = known[Sensor.LINEAR] or next(iter(names.values()))
        shaken = Sensor.LINEAR if Sensor.LINEAR in tracks else Sensor.TOTAL
        names[Sensor.ROTATION] = known[Sensor.ROTATION] or _by_shaking(
            _spread(tracks[Sensor.ROTATION]),
            _spread(tracks[shaken]) * _TO_SI[names[shaken]],
            source,
        )
        return cls(names, ios)

    def to_si(self, tracks: Mapping[Sensor, Track]) -> dict[Sensor, Track]:
        converted = {}
        for sensor, track in tracks.items():
            sign = -1 if self.ios and sensor is not Sensor.ROTATION else 1
            converted[sensor] = Track(track.times, sign * _TO_SI[self.names[sensor]] * track.values)
        return converted


def has_reading(values: Floats) -> Mask:
    """Mark the rows, (samples, 3), that lack no axis and are not all zero."""
    return np.asarray(np.einsum("ij,ij->i", values, values) > 0)


def leaves_out_gravity(acceleration: Track, gravity: Track) -> bool:
    """Whether columns that are called just "acceleration", beside gravity's, are without it."""
    return not _unit_of_gravity(acceleration) and _lasting(acceleration) < _lasting(gravity) / 2


def _known(
    sensor: Sensor, stated: str | None, settings: ReadingSettings, source: str
) -> str | None:
    rotation = sensor is Sensor.ROTATION
    given = settings.rotation_unit if rotation else settings.acceleration_unit
    if given or not stated:
        return given
    spellings = _ROTATIONS if rotation else _ACCELERATIONS
    for unit, spelling in spellings.items():
        if re.fullmatch(spelling, stated):
            return unit
    raise InputError(
        f"{source}: the {sensor}'s unit, {stated!r}, is unknown; give it with "
        f"--set {'rotation' if rotation else 'acceleration'}_unit={'|'.join(spellings)}"
    )


def _by_gravity(track: Track, known: str | None, subject: str) -> str:
    if not (unit := _unit_of_gravity(track)):
        raise InputError(
            f"{subject} does not show gravity in m/s², g or mg (it averages "
            f"{_lasting(track):.3g}); record acceleration with gravity, in one of those"
        )
    if known and known != unit:
        raise InputError(
            f"{subject} averages {_lasting(track):.3g}, which is not gravity in {known}; record "
            f"acceleration with gravity, or correct the unit with --set acceleration_unit={unit}"
        )
    return unit


def _unit_of_gravity(track: Track) -> str | None:
    size, (low, high) = _lasting(track), _GRAVITY_WITHIN
    # A walk without gravity can average 1 m/s², which would pass for 1 g but for its spread.
    if _spread(track) > _HARDEST_SHAKING * size:
        return None
    fitting = (u for u in _ACCELERATIONS if low < size * _TO_SI[u] / STANDARD_GRAVITY < high)
    return next(fitting, None)


def _by_shaking(turning: float, shaking: float, source: str) -> str:
    if turning <= _RADIANS_BELOW * shaking:
        return "rad/s"
    if turning > _DEGREES_ABOVE * shaking > 0:
        return "deg/s"
    raise InputError(
        f"{source}: the gyroscope could be in radians or degrees a second; say which with "
        "--set rotation_unit=rad/s|deg/s"
    )


def _lasting(track: Track) -> float:
    """The usual length of what a sensor reads on average over seconds: gravity, if it has any."""
    return float(np.median(np.linalg.norm(_pieces(track).mean(axis=1), axis=1)))


def _spread(track: Track) -> float:
    """The typical distance from the middle in the livelier seconds."""
    pieces = _pieces(track)
    distances = np.linalg.norm(pieces - np.median(pieces, axis=1, keepdims=True), axis=2)
    return float(np.quantile(np.median(distances, axis=1), 0.9))


def _pieces(track: Track) -> Floats:
    """Two-second pieces of sound samples, (pieces, samples, 3), from all over the track."""
    sound = np.flatnonzero(has_reading(track.values))
    length = min(max(round(2 * track.rate), 2), len(sound))
    rows = sound[: len(sound) // length * length].reshape(-1, length)
    pieces = track.values[rows[:: len(rows) // _MOST_PIECES + 1]]
    sizes = np.abs(pieces).max(axis=2, keepdims=True)
    wild = sizes > _WILD * np.quantile(sizes, 0.95)
    return np.where(wild, np.median(pieces, axis=1, keepdims=True), pieces)
