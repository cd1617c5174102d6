"""The three motion features of Table 3, from windows or from the T2 table.

They are the magnitudes of the mean acceleration, of the mean rotation rate, and of the
acceleration's strongest harmonics.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fedauth.arrays import Floats
from fedauth.sherlock.settings import DetectorSettings
from fedauth.sherlock.tables import TIME, USER, open_probe
from fedauth.signals.channels import ACCELERATION, GRAVITY, RATE, ROTATION

FEATURES = "acceleration", "rotation", "harmonic"


def describe(windows: Floats, settings: DetectorSettings) -> Floats:
    """Return the features of windows, (n, samples, 9), as (n, 3)."""
    acceleration = windows[:, :, ACCELERATION] + windows[:, :, GRAVITY]
    spectrum = np.abs(np.fft.rfft(acceleration, axis=1))[:, 1:]
    if settings.harmonic == "frequency":
        harmonic = (spectrum.argmax(axis=1) + 1) * RATE / windows.shape[1]
    else:
        harmonic = spectrum.max(axis=1) * 2 / windows.shape[1]
    vectors = acceleration.mean(axis=1), windows[:, :, ROTATION].mean(axis=1), harmonic
    return np.asarray(np.linalg.norm(np.stack(vectors, axis=1), axis=2), np.float64)


def read_motion(paths: Sequence[Path], settings: DetectorSettings) -> pl.DataFrame:
    """Return the user, time and features of the T2 rows that have all three, in time order.

    The harmonic stays in the table's own unit, as the detector standardises its features.
    """
    strongest = "FIRST_IDX_FFT" if settings.harmonic == "frequency" else "FIRST_VAL_FFT"
    patterns = (
        "AccelerometerStat_{}_MEAN",
        "GyroscopeStat_{}_MEAN",
        f"AccelerometerStat_{{}}_{strongest}",
    )
    axes = {f: [p.format(axis) for axis in "xyz"] for f, p in zip(FEATURES, patterns, strict=True)}
    names = [name for three in axes.values() for name in three]
    magnitudes = {f: pl.sum_horizontal(pl.col(three) ** 2).sqrt() for f, three in axes.items()}
    tables = []
    for path in paths:
        with open_probe(path, "T2", names) as probe:
            tables.append(probe.numbers(names).drop_nulls().select(USER, TIME, **magnitudes))
    return pl.concat(tables).sort(TIME, maintain_order=True)
