"""From the sensor columns of a table to the tracks that are worth combining."""

from collections.abc import Mapping

from fedauth.arrays import Floats
from fedauth.data.columns import Columns
from fedauth.data.sensors import Sensor, best_sensors
from fedauth.data.units import has_reading, leaves_out_gravity
from fedauth.errors import InputError
from fedauth.signals.resample import Track

SLOWEST_RATE = 15
"""Samples a second below which too little of a step's shape is left."""


def track_of(times: Floats, values: Floats, columns: Columns) -> Track:
    """One sensor's track. Rows without a time column are evenly spaced, and all of them count."""
    track = Track.in_order(times, values)
    return track if columns.layout.rate else track.without_holds()


def choose(tracks: Mapping[Sensor, Track], source: str) -> dict[Sensor, Sensor]:
    """For each sensor to use, the track that holds it. Refuses tracks that are not enough."""
    live = {sensor: sensor for sensor, track in tracks.items() if has_reading(track.values).any()}
    dead = " and ".join(sensor for sensor in tracks if sensor not in live)
    if live.keys() - {Sensor.ROTATION} == {Sensor.TOTAL, Sensor.GRAVITY} and leaves_out_gravity(
        tracks[Sensor.TOTAL], tracks[Sensor.GRAVITY]
    ):
        live[Sensor.LINEAR] = live.pop(Sensor.TOTAL)
    used = best_sensors(live, source, f"every {dead} row is zero or lacks an axis")
    for sensor in used:
        if sensor is not Sensor.GRAVITY:
            _check_rate(tracks[live[sensor]], f"{source}: the {sensor}")
    return {sensor: live[sensor] for sensor in used}


def _check_rate(track: Track, subject: str) -> None:
    if 0 < (rate := track.rate) < SLOWEST_RATE:
        raise InputError(
            f"{subject} has {rate:.2g} samples a second, and {SLOWEST_RATE} are needed; record at "
            "50 Hz or, if the times were rounded, give the true rate with --set rate=HZ"
        )
