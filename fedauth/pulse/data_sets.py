"""Recordings of known people: the two public wrist-pulse sets, or folders of CSV files."""

import posixpath
import re
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.io

from fedauth.arrays import Floats
from fedauth.data.files import File
from fedauth.errors import InputError
from fedauth.pulse.recordings import CsvLayout, read_csv
from fedauth.signals.resample import Track

AIST_CREDIT = "AIST AIRC, One Month Wrist PPG Dataset (MIT licence)"
BAMI_CREDIT = (
    'BAMI-1: Lee, Chung and Lee, "Motion Artifact Cancellation in Wearable Photoplethysmography '
    'Using Gyroscope" (academic use)'
)

_AIST_FILE = re.compile(r"(?:^|/)([^/]+)/week(\d+)/session\d+/[^/]+/processed\.csv$")
_AIST_RATE = 31.25
_AIST_ROW = 250
_BAMI_FILE = re.compile(r"Subject_(\d+)\.mat")
_BAMI_RATE = 50


@dataclass(frozen=True)
class Visit:
    """One recording of a known person."""

    person: str
    day: str
    recording: Track


@dataclass(frozen=True)
class Workout:
    """A recording on a treadmill, with the heart rate that an ECG measured at each beat."""

    person: int
    recording: Track
    beat_times: Floats
    beat_bpm: Floats


def read_folders(files: list[File], layout: CsvLayout) -> list[Visit]:
    """Return the recordings laid out as PERSON/DAY/FILE.csv, or PERSON/FILE.csv for one day."""
    tables = [file for file in files if file.name.suffix.lower() == ".csv"]
    enclosing = posixpath.commonpath([str(file.name.parent) for file in tables] or ["."])
    visits = []
    for file in tables:
        if folders := file.name.parent.relative_to(enclosing).parts:
            visits.append(Visit(folders[0], "/".join(folders[1:]), read_csv(file, layout)))
    return visits


def read_aist(files: list[File]) -> list[Visit]:
    """Return the AIST recordings among `files`. Rows overlap by 75%, so every fourth is joined."""
    visits = []
    for file in files:
        if match := _AIST_FILE.search(str(file.name)):
            try:
                with file.open() as stream:
                    rows = pl.read_csv(stream.read(), has_header=False, infer_schema=False)
                pulse = rows[::4, :_AIST_ROW].cast(pl.Float64).to_numpy().reshape(-1, 1)
                recording = Track.at_rate(np.asarray_chkfinite(pulse), _AIST_RATE)
            except (pl.exceptions.PolarsError, ValueError) as error:
                raise InputError(f"{file}: not a table of numbers; copy it again") from error
            visits.append(Visit(match[1], match[2], recording))
    return visits


def read_bami(files: list[File]) -> list[Workout]:
    """Return the BAMI recordings among `files`, with the first two of their three channels."""
    workouts = []
    for file in files:
        if match := _BAMI_FILE.fullmatch(file.name.name):
            try:
                with file.open() as stream:
                    fields = scipy.io.loadmat(stream, squeeze_me=True)
                channels = np.asarray_chkfinite(fields["sigPPG"][:2].T, float)
                recording = Track.at_rate(channels, _BAMI_RATE)
                workout = Workout(int(match[1]), recording, fields["timeECG"], fields["bpmECG"])
            except (scipy.io.matlab.MatReadError, OSError, ValueError, KeyError) as error:
                raise InputError(f"{file}: not a BAMI MATLAB file; copy it again") from error
            workouts.append(workout)
    return sorted(workouts, key=lambda workout: workout.person)
