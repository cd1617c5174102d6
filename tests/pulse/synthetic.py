"""A synthetic pulse. It exercises the code, and says nothing about accuracy on real wrists."""

import numpy as np

from fedauth import seeds
from fedauth.signals.resample import Track


def pulse(person, seconds=8, *, take=0, rate=50, bpm=None, noise=0.004):
    """Three waves a beat, placed by `person`; `take` changes the timing and the noise."""
    body, moment = seeds.generator(0, "body", person), seeds.generator(take, "take", person)
    delays = np.array([0.12, 0.28, 0.46]) + body.uniform(-1, 1, 3) * [0.01, 0.04, 0.05]
    widths = np.array([0.045, 0.075, 0.12]) * body.uniform(0.8, 1.2, 3)
    heights = np.array([1, 0.6, 0.35]) * body.uniform(0.75, 1.25, 3)
    period = 60 / (bpm or body.uniform(58, 80))
    starts = np.cumsum(moment.normal(period, 0.015, round(seconds / period) + 5)) - 2 * period
    times = np.arange(round(seconds * rate)) / rate
    since = times[:, None] - starts
    values = sum(
        height * np.exp(-0.5 * ((since - delay) / width) ** 2).sum(axis=1)
        for delay, width, height in zip(delays, widths, heights, strict=True)
    )
    return Track(times, (values + moment.normal(0, noise, len(times)))[:, None])


def shaken(recording, strength=1.0):
    """Two channels that see the pulse and one irregular motion in different proportions."""
    knots = np.arange(0, recording.times[-1] + 1, 0.2)
    jolts = seeds.generator(0, "motion").normal(0, strength, len(knots))
    motion = np.interp(recording.times, knots, jolts)[:, None]
    return Track(recording.times, recording.values * [1, 0.4] + motion * [0.8, 1])


def write_csv(path, recording, header="time,ppg"):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.column_stack([recording.times, recording.values])
    np.savetxt(path, table, fmt="%.6f", delimiter=",", header=header, comments="")
    return path
