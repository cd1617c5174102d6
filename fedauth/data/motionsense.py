"""MotionSense: 24 people with an iPhone in a trouser pocket."""

import re
from collections import defaultdict

import polars as pl

from fedauth.data.files import File, fingerprint
from fedauth.data.recording import DataSet, Recording
from fedauth.data.sensors import Sensor, combine, evenly_timed
from fedauth.signals.channels import STANDARD_GRAVITY

CREDIT = "MotionSense: Malekzadeh, Clegg, Cavallaro and Haddadi, IoTDI 2019 (MIT licence)"

_TRIAL = re.compile(r"(?:^|/)(dws|ups|wlk|jog|sit|std)_(\d+)/sub_(\d+)\.csv$")
_COLUMNS = [
    f"{s}.{axis}" for s in ("userAcceleration", "rotationRate", "gravity") for axis in "xyz"
]


def find(files: list[File]) -> DataSet | None:
    trials = defaultdict(list)
    for file in files:
        if match := _TRIAL.search(str(file.name)):
            trials[f"{int(match[3]):02}"].append((int(match[2]), match[1], file))
    if not trials:
        return None

    def recordings(person: str) -> list[Recording]:
        found = []
        for trial, activity, file in sorted(trials[person], key=lambda entry: entry[0]):
            values = pl.read_csv(file.read(), columns=_COLUMNS, infer_schema=False)
            values = values.select(pl.col(_COLUMNS).cast(pl.Float64)).to_numpy()
            readings = {
                Sensor.LINEAR: -STANDARD_GRAVITY * values[:, :3],
                Sensor.ROTATION: values[:, 3:6],
                Sensor.GRAVITY: -STANDARD_GRAVITY * values[:, 6:],
            }
            for stretch in combine(evenly_timed(readings))[0]:
                found.append(
                    Recording(stretch.signal, int(trial > 10), activity not in ("sit", "std"))
                )
        return found

    return DataSet(
        "motionsense", tuple(sorted(trials)), recordings, fingerprint(files), credit=CREDIT
    )
