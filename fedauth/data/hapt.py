"""HAPT: 30 people with an Android phone at the waist."""

import re
from collections import defaultdict

import polars as pl

from fedauth.data.files import File, fingerprint
from fedauth.data.recording import DataSet, Recording
from fedauth.data.sensors import Sensor, combine, evenly_timed
from fedauth.errors import InputError
from fedauth.signals.channels import RATE, STANDARD_GRAVITY

CREDIT = (
    "HAPT: Reyes-Ortiz, Oneto, Samà, Parra and Anguita, doi:10.24432/C54G7M (no commercial use)"
)

_RUN = re.compile(r"acc_exp(\d+)_user(\d+)\.txt")


def find(files: list[File]) -> DataSet | None:
    named = {file.name.name: file for file in files}
    runs = defaultdict(list)
    for name in sorted(named):
        if match := _RUN.fullmatch(name):
            runs[match[2]].append((int(match[1]), name))
            for needed in ("labels.txt", name.replace("acc", "gyro")):
                if needed not in named:
                    raise InputError(f"{named[name].path.parent}: {needed} is missing")
    if not runs:
        return None

    def read(name: str) -> pl.DataFrame:
        return pl.read_csv(named[name].read(), separator=" ", has_header=False, infer_schema=False)

    labels = read("labels.txt").cast(pl.Int64).rows()

    def recordings(person: str) -> list[Recording]:
        found = []
        for order, (run, name) in enumerate(runs[person]):
            readings = {
                Sensor.TOTAL: STANDARD_GRAVITY * read(name).cast(pl.Float64).to_numpy(),
                Sensor.ROTATION: read(name.replace("acc", "gyro")).cast(pl.Float64).to_numpy(),
            }
            for stretch in combine(evenly_timed(readings))[0]:
                offset = round(stretch.start * RATE)
                for labelled, _, activity, first, last in labels:
                    signal = stretch.signal[max(first - 1 - offset, 0) : max(last - offset, 0)]
                    if labelled == run and activity <= 6 and len(signal):
                        found.append(Recording(signal, min(order, 1), activity <= 3))
        return found

    return DataSet("hapt", tuple(sorted(runs)), recordings, fingerprint(files), credit=CREDIT)
