"""WISDM 2019: people with an Android phone in a pocket, one file for each person and sensor."""

import re

import numpy as np

from fedauth.data.files import File, check_size, fingerprint, require
from fedauth.data.reading import Reading, Study
from fedauth.data.sensors import Sensor
from fedauth.data.table import Table
from fedauth.signals.resample import Track

CREDIT = "WISDM: Weiss, Yoneda and Hayajneh, IEEE Access 2019"

_ACCELEROMETER = re.compile(r"data_(\d+)_accel_phone\.txt")
_COLUMNS = ("person", "activity", "time", "x", "y", "z")
_MOVING = {"A": True, "B": True, "C": True, "D": False, "E": False}  # the rest are some of each


def find(files: list[File]) -> Study | None:
    named = {file.name: file for file in files}
    people = {}
    for file in files:
        if match := _ACCELEROMETER.fullmatch(file.name.name):
            name = file.name.parent.parent / "gyro" / f"data_{match[1]}_gyro_phone.txt"
            people[match[1]] = [file, require(named, name, beside=file)]
            check_size(people[match[1]])
    if not people:
        return None

    def read(person: str) -> list[Reading]:
        total, rotation = map(_activities, people[person])
        return [
            Reading.of(
                "WISDM", {Sensor.TOTAL: total[activity], Sensor.ROTATION: rotation[activity]}
            ).labelled(visit=0, moving=_MOVING.get(activity))
            for activity in total
            if activity in rotation
        ]

    return Study("wisdm", tuple(people), read, fingerprint(files), CREDIT)


def _activities(file: File) -> dict[str, Track]:
    """A track for each activity, since the clock jumps back and forth between them."""
    with file.open() as stream:
        cells = Table.headerless(stream, str(file), names=_COLUMNS).read(range(1, 6))
    activities, numbers = cells.text(1), cells.numbers(range(2, 6))
    tracks = {}
    for activity in activities.drop_nulls().unique().sort():
        rows = numbers[np.asarray(activities.eq_missing(activity))]
        tracks[activity] = Track.in_order(rows[:, 0] / 1e9, rows[:, 1:])
    return tracks
