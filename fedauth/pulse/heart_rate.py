"""What artifact removal does to the heart rate's error against an ECG (section 7.8)."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from fedauth.pulse.data_sets import Workout
from fedauth.pulse.settings import PulseSettings
from fedauth.pulse.windows import find_beats, steady, window_times

LAST_TUNING_PERSON = 4
"""The removal was chosen on BAMI-1's people 1 to 4, so the others are also reported apart."""

_WINDOW = {"person": int, "removal": bool, "error": float, "steady": bool}


def heart_rate_errors(workouts: Sequence[Workout]) -> pl.DataFrame:
    """Summarise the absolute errors, in beats a minute, without removal and with it.

    A window in which no beat is found has no error, and counts as a miss in `within_5_bpm`.
    """
    rows = [row for workout in workouts for row in _windows(workout)]
    table = pl.DataFrame(rows, schema=_WINDOW, orient="row")
    held_out = table.filter(pl.col("person") > LAST_TUNING_PERSON)
    groups = [
        table.with_columns(people=pl.lit("all")),
        held_out.with_columns(people=pl.lit("held out")),
    ]
    error = pl.col("error")
    return (
        pl.concat(groups)
        .group_by("people", "removal", maintain_order=True)
        .agg(
            windows=pl.len(),
            mean_error=error.mean(),
            median_error=error.median(),
            within_5_bpm=(error <= 5).sum() / pl.len(),
            steady=pl.col("steady").mean(),
        )
    )


def _windows(workout: Workout) -> Iterator[tuple[int, bool, float | None, bool]]:
    """Estimate each window's heart rate on its own, from the beats that a login would use."""
    for times in window_times(workout.recording):
        reference = np.interp(times, workout.beat_times, workout.beat_bpm).mean()
        for removal in (False, True):
            beats = find_beats(workout.recording, times, PulseSettings(remove_artifacts=removal))
            error = float(abs(60 / beats.seconds.mean() - reference)) if len(beats) else None
            yield workout.person, removal, error, steady(beats)
