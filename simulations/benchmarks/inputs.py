"""Synthetic files of any size, in the layouts that the commands read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from fedauth.data import Recording
from fedauth.data.convert import CHANNEL_NAMES
from fedauth.seeds import generator
from fedauth.signals.channels import RATE

_START = 1_460_000_000_000  # Unix milliseconds, within SherLock's study


def walking(path: Path, walks: Sequence[Recording], minutes: int) -> Path:
    """One person's walks, over and over."""
    signal, samples = np.vstack([walk.signal for walk in walks]), 60 * RATE
    with path.open("wb") as file:
        for start in range(0, minutes * samples, samples):
            rows = np.arange(start, start + samples)
            table = pl.DataFrame(signal[rows % len(signal)], CHANNEL_NAMES, orient="row")
            table = table.with_columns(time=rows / RATE)
            table.write_csv(file, include_header=not start, float_precision=5)
    return path


def pulse(path: Path, seconds: int) -> Path:
    """Two waves a beat, at about 70 beats a minute."""
    rng, times = generator(seconds, "pulse"), np.arange(seconds * RATE) / RATE
    beats = np.cumsum(rng.normal(0.86, 0.015, 2 * seconds)) - 1
    since = times - beats[np.searchsorted(beats, times) - 1]
    waves = np.exp(-(((since - 0.2) / 0.08) ** 2)) + 0.5 * np.exp(-(((since - 0.45) / 0.13) ** 2))
    pl.DataFrame({"time": times, "ppg": rng.normal(waves, 0.004)}).write_csv(path)
    return path


def sherlock(folder: Path, rows: int) -> None:
    """One person's tables of so many rows, with a clue for every hundredth."""
    rng, ticks = generator(rows, "sherlock"), np.arange(rows)
    stay = ticks // 40 % 3  # she moves among three situations
    sensors = ("Accelerometer", "MEAN"), ("Gyroscope", "MEAN"), ("Accelerometer", "FIRST_VAL_FFT")
    kinds = np.where(ticks[::100] % 200, "malicious", "benign")
    clues = {"Details": "sent", "Action": "Act", "ActionType": kinds, "SessionType": kinds}
    tables = {
        "T2": {
            f"{sensor}Stat_{axis}_{statistic}": rng.normal(5 + 5 * stay)
            for sensor, statistic in sensors
            for axis in "xyz"
        },
        "Applications": {"ApplicationName": "Moriarty", "rss": rng.random(rows)},
        "T4": {"Total_CPU": rng.random(rows), "ctxt": ticks},
        "locations": {"latitude": rng.normal(31 + stay, 0.01), "longitude": rng.normal(34 + stay)},
        "Moriarty": clues | {"Version": "1.0", "SessionID": ticks[::100]},
    }
    for name, columns in tables.items():
        times = _START + 15_000 * (ticks[::100] if name == "Moriarty" else ticks)
        pl.DataFrame({"UserId": "ann", "UUID": times, **columns}).write_csv(folder / f"{name}.csv")
