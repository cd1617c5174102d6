"""How soon each detector notices a stranger, against how often it troubles the owner.

Both learn from the same earlier recordings and watch the same windows of the same splices. A
setting is the same for every owner. SherLock's detector is tried at many, and is credited with
the best of them in hindsight.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from fedauth.arrays import Floats
from fedauth.auth.description import Description
from fedauth.auth.features import usable_windows
from fedauth.auth.model import Model
from fedauth.auth.monitor import HOP, WINDOWS_AN_HOUR, Cusum, MonitorSettings, Rule
from fedauth.auth.profile import Profile
from fedauth.auth.space import Located
from fedauth.data import Recording
from fedauth.pages import BLUE, ORANGE, chart, plain
from fedauth.parallel import Progress, unwatched
from fedauth.scratch import scratch_folder
from fedauth.seeds import generator
from fedauth.sherlock.detector import Habits, MeanProbability, Transitions
from fedauth.sherlock.motion import describe
from fedauth.sherlock.settings import DetectorSettings
from fedauth.simulation.run import simulate
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.world import World
from fedauth.studies.people import people_of
from fedauth.studies.splices import HORIZON, Splices, Thief
from fedauth.tasks.motion.roles import split_in_time
from fedauth.threads import one_thread

SOON = 7
"""Seconds after a seam within which an alarm is put down to it."""
DEFAULT = f"target {MonitorSettings().false_alarms_per_hour:g}"
REPEATING = f"{DEFAULT}, no back-off"
_TARGETS = [10.0**power for power in (3, 2, 1, 0, -1, -2, -4, -8, -16, -32)]
_TRANSITIONS = 2, 4, 8, 12, 16, 24, 32, 48
_THRESHOLDS = 1e-9, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9

_Traces = tuple[Floats, list[Floats]]


@dataclass(frozen=True)
class Outcome:
    """What one rule did on one owner's splices."""

    seconds: float
    false_alarms: int
    """Every alarm in her own stream, however soon after another."""
    seam_alarms: Sequence[bool]
    delays: Sequence[float]
    """Infinite for a thief who was missed."""


def replay(splices: Splices, traces: _Traces, rule: Rule) -> Outcome:
    """Run a rule along the owner's stream, and a copy of it into each theft."""
    own, stolen = traces
    branches = defaultdict(list)
    for theft, values in zip(splices.thefts, stolen, strict=True):
        branches[theft.before].append(zip(values.tolist(), theft.delays, strict=True))
    alarms, delays = [], []
    for index in range(len(own) + 1):
        for branch in branches[index]:
            forked = deepcopy(rule)
            delays.append(next((delay for value, delay in branch if forked(value)), np.inf))
        if index < len(own) and rule(own[index]):
            alarms.append(splices.own.ends[index])
    at_seams = [any(seam < alarm <= seam + SOON for alarm in alarms) for seam in splices.seams]
    return Outcome(splices.seconds, len(alarms), at_seams, delays)


def study(
    scenarios: Sequence[Scenario],
    out: Path,
    sherlock: DetectorSettings,
    progress: Progress = unwatched,
) -> pl.DataFrame:
    """Train a model in `out` for each scenario, and return a row for each detector and setting."""
    outcomes = defaultdict(list)
    with one_thread(), scratch_folder() as scratch:
        for done, scenario in enumerate(scenarios, 1):
            run = out / f"seed-{scenario.seed}"
            simulate(scenario, run, resume=True, scratch=scratch)
            world = World.gather(scenario, scratch)
            for key, outcome in _try_owners(world, Model.read(run), sherlock):
                outcomes[key].append(outcome)
            progress("Seeds", done, len(scenarios))
    rows = pl.DataFrame(_pooled(*key, found) for key, found in outcomes.items())
    return rows.with_columns(synthetic=world.population.provenance.synthetic)


def headline(points: pl.DataFrame) -> pl.DataFrame:
    """Return the default of `watch`, and SherLock's best with as many false alarms or fewer."""
    default = points.filter(detector="profile", setting=DEFAULT)
    allowed = pl.col("false_alarms") <= default["false_alarms"][0]
    rivals = points.filter(allowed, detector="sherlock").sort("median_delay", "missed")
    return pl.concat([default, rivals.head(1)])


def figure(points: pl.DataFrame, data: str) -> Figure:
    """Draw each detector's least median delay at each measured rate of false alarms."""
    drawn, axes = chart("False alarms an hour of the owner's motion", "Median delay (s)")
    for name, colour in ("profile", BLUE), ("sherlock", ORANGE):
        rows = points.filter(detector=name).sort("per_hour", "median_delay")
        rates = [*rows["per_hour"], WINDOWS_AN_HOUR]
        least = rows["median_delay"].cum_min().clip(upper_bound=HORIZON)
        axes.step(rates, [*least, least[-1]], where="post", color=colour, label=name)
    default = headline(points).head(1)
    axes.plot(default["per_hour"], default["median_delay"], "o", color=BLUE, label="the default")
    axes.set_xscale("symlog", linthresh=1)
    axes.set(xlim=(-0.1, 300), ylim=(0, HORIZON + 2))
    axes.set_title(f"Spliced thefts on {plain(data)} data, capped at {HORIZON} s", fontsize=10)
    axes.legend(frameon=False, loc="center left")
    return drawn


def _try_owners(
    world: World, model: Model, sherlock: DetectorSettings
) -> Iterator[tuple[tuple[str, str], Outcome]]:
    scenario, people = world.scenario, people_of(world)
    kind = people.settings.model.replace({"hop": HOP})

    def recordings(person: str) -> tuple[list[Recording], list[Recording]]:
        found = people.cache.data.recordings(person)
        return split_in_time(
            [r for r in found if r.moving is not False or kind.windows != "moving"]
        )

    rng = partial(generator, scenario.seed, "theft")
    thieves = [Thief.make(recordings(who)[1], kind, rng(who)) for who in people.roles.strangers]
    space = model.enroller(people.settings.profile).space
    streams = (stream.windows for thief in thieves for _, stream in thief.arrivals)
    located = {id(windows): space.locate(Description.of(windows, kind)) for windows in streams}
    for device in world.population.honest[: scenario.evaluation.devices]:
        earlier, later = recordings(people.owner(device))
        splices = Splices.make(later, thieves, kind, rng(people.owner(device)))

        profile = Profile.enroll(model, earlier, people.settings.profile, allow_mismatch=True)
        traces = splices.traces(partial(_scores, profile, located))
        for target in _TARGETS:
            rule = Cusum.calibrated(profile.classifier, target / WINDOWS_AN_HOUR)
            yield ("profile", f"target {target:g}"), replay(splices, traces, rule)
        rate = MonitorSettings().false_alarms_per_window
        rule = Cusum.calibrated(profile.classifier, rate, back_off=1)
        yield ("profile", REPEATING), replay(splices, traces, rule)

        features = partial(describe, settings=sherlock)
        habits = Habits.learn(features(usable_windows(earlier, kind)), sherlock)
        traces = _transitions(splices, habits, features)
        for count, threshold in product(_TRANSITIONS, _THRESHOLDS):
            outcome = replay(splices, traces, MeanProbability(count, threshold))
            yield ("sherlock", f"mean of {count} below {threshold:g}"), outcome


def _scores(profile: Profile, located: Mapping[int, Located], windows: Floats) -> Floats:
    """Every owner meets the same thieves, whose windows are `located` once, under their `id`."""
    if profile.enrolled and id(windows) in located:
        points = located[id(windows)].points(profile.enrolled.embedding_share)
        return profile.classifier.scores(points)
    return profile.scores(windows)


def _transitions(splices: Splices, habits: Habits, features: Callable[[Floats], Floats]) -> _Traces:
    """The step into a theft's first window is from the owner's last."""
    own, stolen = splices.traces(features)
    return Transitions(habits)(own), [
        Transitions(habits)(np.concatenate([own[theft.before - 1 : theft.before], seen]))[1:]
        for theft, seen in zip(splices.thefts, stolen, strict=True)
    ]


def _pooled(detector: str, setting: str, outcomes: Sequence[Outcome]) -> dict[str, object]:
    delays = np.concatenate([outcome.delays for outcome in outcomes])
    hours = sum(outcome.seconds for outcome in outcomes) / 3600
    false_alarms = [outcome.false_alarms for outcome in outcomes]
    return {
        "detector": detector,
        "setting": setting,
        "thefts": len(delays),
        "median_delay": float(np.median(delays)),
        "noticed_soon": float(np.mean(delays <= SOON)),
        "missed": float(np.mean(np.isinf(delays))),
        "false_alarms": sum(false_alarms),
        "hours": hours,
        "per_hour": sum(false_alarms) / hours,
        "owners": len(outcomes),
        "owners_troubled": int(np.count_nonzero(false_alarms)),
        "self_splices": sum(len(outcome.seam_alarms) for outcome in outcomes),
        "self_splices_alarmed": sum(sum(outcome.seam_alarms) for outcome in outcomes),
    }
