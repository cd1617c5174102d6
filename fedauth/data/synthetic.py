"""A seeded population of made-up people, of any size. Nobody depends on who else is in it."""

from dataclasses import dataclass, replace
from functools import cache

from numpy.random import Generator

from fedauth.arrays import Floats
from fedauth.data.gait import Gait, lie_on_table, perform
from fedauth.data.reading import Reading, Study
from fedauth.data.sensors import Sensor
from fedauth.errors import InputError
from fedauth.seeds import generator
from fedauth.signals.channels import ACCELERATION, GRAVITY, RATE, ROTATION

VERSION = 3
"""Part of the fingerprint: raise it with any change to the signals."""


@dataclass(frozen=True)
class _Activity:
    name: str
    seconds: tuple[float, ...]  # in each visit
    cadence: float = 1
    vigour: float = 1
    moving: bool = True


_ACTIVITIES = (
    _Activity("walk", (42, 27)),
    _Activity("upstairs", (18, 12), cadence=0.88, vigour=0.85),
    _Activity("downstairs", (18, 12), cadence=1.05, vigour=1.2),
    _Activity("hurry", (12, 9), cadence=1.25, vigour=1.5),
    _Activity("stand", (12, 9), cadence=0.3, vigour=0.03, moving=False),
)
_VISITS = 2

# How far gaits lie apart: set so that people are about as hard to tell apart as real ones.
_BETWEEN_ACTIVITIES = {"shape": 0.6, "pace": 0.0, "carry": 0.05}
_BETWEEN_PEOPLE = {"shape": 0.35, "pace": 0.06, "carry": 0.15}
_PERSONAL_TO_ACTIVITY = {"shape": 0.25, "pace": 0.03, "carry": 0.02}
_BETWEEN_DAYS = {"shape": 0.22, "pace": 0.03, "carry": 0.12}

_FAULT_CHANCE = 0.08  # of each kind, in each recording
_TABLE_CHANCE = 0.3  # in each visit


def population(people: int, seed: int) -> Study:
    """Return `people` synthetic people, each of whom is generated when asked for."""
    if people < 1:
        raise InputError(f"a synthetic population needs at least one person, not {people}")
    return Study(
        name="synthetic",
        people=tuple(f"{index:05}" for index in range(people)),
        read=lambda person: _readings(person, seed),
        fingerprint=f"synthetic-{VERSION}-{people}-{seed}",
        synthetic=True,
    )


def _readings(person: str, seed: int) -> list[Reading]:
    gaits = _own_gaits(person, seed)
    readings = []
    for visit in range(_VISITS):
        day = Gait.variation(generator(seed, "synthetic", person, visit), **_BETWEEN_DAYS)
        random = generator(seed, "synthetic", "motion", person, visit)
        for activity, gait in gaits.items():
            signal = perform(gait.varied(day), activity.seconds[visit], random)
            _add_faults(signal, random)
            readings.append(_read(signal).labelled(visit=visit, moving=activity.moving))
        if random.random() < _TABLE_CHANCE:
            readings.append(_read(lie_on_table(6, random)).labelled(visit=visit, moving=False))
    return readings


@cache
def _common_gait(activity: _Activity) -> Gait:
    """How people in general go about an activity, whatever the seed."""
    gait = Gait.typical(generator(0, "synthetic", "typical"))
    gait = replace(gait, cadence=gait.cadence * activity.cadence, vigour=activity.vigour)
    random = generator(0, "synthetic", activity.name)
    return gait.varied(Gait.variation(random, **_BETWEEN_ACTIVITIES))


def _own_gaits(person: str, seed: int) -> dict[_Activity, Gait]:
    style = Gait.variation(generator(seed, "synthetic", person), **_BETWEEN_PEOPLE)
    gaits = {}
    for activity in _ACTIVITIES:
        random = generator(seed, "synthetic", person, activity.name)
        habit = Gait.variation(random, **_PERSONAL_TO_ACTIVITY)
        gaits[activity] = _common_gait(activity).varied(style).varied(habit)
    return gaits


def _add_faults(signal: Floats, random: Generator) -> None:
    zeros, stuck, jump = random.random(3) < _FAULT_CHANCE
    zeros_at, stuck_at, jump_at = random.integers(1, len(signal) - 1, 3)
    if zeros:
        signal[zeros_at : zeros_at + random.integers(1, 6), ACCELERATION] = 0
    if stuck:
        channel = random.integers(ROTATION.stop)
        signal[stuck_at : stuck_at + 4 * RATE, channel] = signal[stuck_at, channel]
    if jump:
        signal[jump_at, random.integers(ACCELERATION.stop)] = 10 ** random.uniform(2.5, 6)


def _read(signal: Floats) -> Reading:
    """Send a faulty signal down the path that real readings take."""
    readings = {
        Sensor.LINEAR: signal[:, ACCELERATION],
        Sensor.ROTATION: signal[:, ROTATION],
        Sensor.GRAVITY: signal[:, GRAVITY],
    }
    return Reading.evenly_timed("synthetic", readings)
