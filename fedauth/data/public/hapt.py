"""HAPT: 30 people with an Android phone at the waist, who each went through a course twice."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fedauth.arrays import Floats
from fedauth.data.files import File, check_size, fingerprint, require
from fedauth.data.reading import Reading, Study
from fedauth.data.recording import Recording
from fedauth.data.sensors import Sensor
from fedauth.data.table import Table
from fedauth.signals.channels import RATE, STANDARD_GRAVITY

CREDIT = (
    "HAPT: Reyes-Ortiz, Oneto, Samà, Parra and Anguita, doi:10.24432/C54G7M (no commercial use)"
)

_RUN = re.compile(r"acc_exp(\d+)_user(\d+)\.txt")
_AXES = ("x", "y", "z")
_LABELS = ("experiment", "person", "activity", "first sample", "last sample")
_MOVING = {1: True, 2: True, 3: True, 4: False, 5: False, 6: False}  # 7 to 12 are transitions


def find(files: list[File]) -> Study | None:
    named = {file.name: file for file in files}
    runs: dict[str, dict[int, tuple[File, File]]] = defaultdict(dict)
    for file in files:
        if match := _RUN.fullmatch(file.name.name):
            gyroscope = require(named, file.name.with_name(f"gyro{match[0][3:]}"), beside=file)
            labels_file = require(named, file.name.with_name("labels.txt"), beside=file)
            check_size([file, gyroscope, labels_file])
            runs[match[2]][int(match[1])] = file, gyroscope
    if not runs:
        return None
    labels = _numbers(labels_file, _LABELS)

    def read(person: str) -> list[Reading]:
        readings = []
        for order, (run, (accelerometer, gyroscope)) in enumerate(sorted(runs[person].items())):
            measured = {
                Sensor.TOTAL: STANDARD_GRAVITY * _numbers(accelerometer, _AXES),
                Sensor.ROTATION: _numbers(gyroscope, _AXES),
            }
            # Person 10 has three files, of which the last two are the halves of the second run.
            whole = Reading.evenly_timed("HAPT", measured).labelled(visit=min(order, 1))
            own = labels[labels[:, 0] == run, 2:]
            parts = [part for stretch in whole.recordings for part in _activities(stretch, own)]
            readings.append(replace(whole, recordings=parts))
        return readings

    return Study("hapt", tuple(sorted(runs)), read, fingerprint(files), CREDIT)


def _activities(stretch: Recording, labels: Floats) -> Iterator[Recording]:
    offset = round(stretch.start * RATE)
    for activity, first, last in labels:
        if activity in _MOVING and last >= first:
            start, stop = max(int(first) - 1, offset), max(int(last), offset)
            if len(signal := stretch.signal[start - offset : stop - offset]):
                yield Recording(signal, stretch.visit, _MOVING[activity], start / RATE)


def _numbers(file: File, names: tuple[str, ...]) -> Floats:
    columns = range(len(names))
    with file.open() as stream:
        table = Table.headerless(stream, str(file), names=names, separator=" ")
        return table.read(columns).numbers(columns)
