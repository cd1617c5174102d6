"""Writing a recording as fedauth sees it, in a table that it reads back unchanged."""

import io
from pathlib import Path

import numpy as np
import polars as pl

from fedauth.data.recording import Recording
from fedauth.data.settings import ReadingSettings
from fedauth.data.sources import read_recordings
from fedauth.errors import InputError
from fedauth.signals.channels import RATE
from fedauth.storage import write_atomically

CHANNEL_NAMES = [f"{sensor}_{axis}" for sensor in ("linear", "gyro", "gravity") for axis in "xyz"]


def convert(path: Path, out: Path, settings: ReadingSettings) -> list[Recording]:
    """Write the export at `path` to a new file that only you can read. A gap is a jump in time."""
    if out.exists():
        raise InputError(f"{out} exists; choose another name")
    recordings = read_recordings(path, settings)
    if visits := recordings[-1].visit if recordings else 0:
        raise InputError(f"{path}: holds {visits + 1} exports; convert them one at a time")
    content = io.BytesIO()
    for index, recording in enumerate(recordings):
        table = pl.DataFrame(recording.signal, schema=CHANNEL_NAMES, orient="row")
        times = pl.Series("time", recording.start + np.arange(len(table)) / RATE)
        table.insert_column(0, times).write_csv(
            content, include_header=not index, float_precision=5
        )
    write_atomically(out, content.getvalue(), private=True)
    return recordings
