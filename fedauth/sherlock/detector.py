"""SherLock's theft detector (section 4.2.2): how usual a run of situations is for the owner."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from fedauth.arrays import Floats
from fedauth.errors import NotEnoughEvidenceError
from fedauth.sherlock.markov import MarkovChain
from fedauth.sherlock.pcstream import PcStream
from fedauth.sherlock.settings import DetectorSettings

_HELD_OUT = 3  # one part in this many of the owner's observations sets the threshold


@dataclass(frozen=True)
class Habits:
    """An owner's situations, and how she moves between them."""

    centre: Floats
    spread: Floats
    situations: PcStream
    chain: MarkovChain

    @classmethod
    def learn(cls, observations: Floats, settings: DetectorSettings) -> Self:
        """Learn from observations, (n, 3), in time order."""
        spread = observations.std(axis=0)
        centre, spread = observations.mean(axis=0), np.where(spread > 0, spread, 1)
        situations, chain = PcStream(len(centre), settings), MarkovChain()
        visited = (s for seen in (observations - centre) / spread for s in situations.learn(seen))
        for source, target in pairwise(visited):
            chain.count(source, target)
        return cls(centre, spread, situations, chain)

    def classify(self, observations: Floats) -> list[int]:
        return list(self.situations.classify((observations - self.centre) / self.spread).tolist())


class Transitions:
    """Follows a stream, and gives the probability of the step into each observation."""

    def __init__(self, habits: Habits) -> None:
        self._habits = habits
        self._last: list[int] = []

    def __call__(self, observations: Floats) -> Floats:
        """The stream's first observation has no step into it, and gets NaN."""
        visited = self._last + self._habits.classify(observations)
        steps = [self._habits.chain.probability(*step) for step in pairwise(visited)]
        self._last = visited[-1:]
        return np.array([np.nan] * (len(observations) - len(steps)) + steps)


class MeanProbability:
    """Sounds when the mean of the last transition probabilities (equation 2) is too low."""

    def __init__(self, transitions: int, threshold: float) -> None:
        self._recent: deque[float] = deque(maxlen=transitions)
        self._threshold = threshold
        self.needs = transitions + 1

    def __call__(self, probability: float) -> bool:
        """Take the next probability, and say whether to sound. An alarm starts afresh."""
        if not np.isnan(probability):
            self._recent.append(probability)
        full = len(self._recent) == self._recent.maxlen
        if sounds := full and sum(self._recent) / len(self._recent) < self._threshold:
            self._recent.clear()
        return sounds


@dataclass(frozen=True)
class Detector:
    """An owner's habits, and her own scores under habits that had not seen them."""

    habits: Habits
    held_out: Floats
    settings: DetectorSettings

    @classmethod
    def learn(cls, observations: Floats, settings: DetectorSettings) -> Self:
        fewest = _HELD_OUT * max(settings.drift, settings.transitions + 1)
        if len(observations) < fewest:
            raise NotEnoughEvidenceError(
                f"SherLock's detector needs {fewest} observations of the owner to learn from, "
                f"and has {len(observations)}; give it more"
            )
        held = len(observations) // _HELD_OUT
        steps = Transitions(Habits.learn(observations[:-held], settings))(observations[-held:])
        runs = np.lib.stride_tricks.sliding_window_view(steps[1:], settings.transitions)
        return cls(Habits.learn(observations, settings), runs.mean(axis=1), settings)

    def rule(self, false_alarm_rate: float) -> MeanProbability:
        """Return the rule that the owner's held-out scores broke this often, per observation.

        Scores tie at 0, so the threshold is never below the least that is worth sounding for.
        """
        threshold = float(np.quantile(self.held_out, min(false_alarm_rate, 1)))
        return MeanProbability(self.settings.transitions, max(threshold, np.finfo(float).tiny))

    def alarms(self, observations: Floats, false_alarm_rate: float) -> Sequence[int]:
        """Return the indices of the observations at which the alarm sounds."""
        rule, steps = self.rule(false_alarm_rate), Transitions(self.habits)(observations)
        return [index for index, step in enumerate(steps) if rule(step)]
