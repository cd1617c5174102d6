"""Following a phone's motion as it happens, and noticing when the phone has changed hands.

for alarm in Monitor.of(profile).watch(follow(Path("-"))):
    lock_the_phone()
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.auth.classifier import Classifier
from fedauth.auth.features import wanted
from fedauth.auth.profile import Profile
from fedauth.auth.settings import ModelSettings
from fedauth.data import Block
from fedauth.errors import NotEnoughEvidenceError
from fedauth.settings import Settings
from fedauth.signals.channels import CHANNELS, RATE
from fedauth.signals.windows import WINDOW, cut

HOP = RATE
"""Samples from one watched window to the next."""
WINDOWS_AN_HOUR = 3600 * RATE / HOP

_NEUTRAL = 0.1  # of the way from the background's mean score to the owner's
_WEIGHTS = np.geomspace(2.25, 0.02, 200)  # the most that one window may count, in nats


class MonitorSettings(Settings):
    """How readily the alarm sounds."""

    false_alarms_per_hour: float = Field(1, gt=0, lt=WINDOWS_AN_HOUR)
    """The target, in hours of the owner's motion."""

    @property
    def false_alarms_per_window(self) -> float:
        return self.false_alarms_per_hour / WINDOWS_AN_HOUR


class Rule(Protocol):
    """Takes one number for each window, and says when to sound. An alarm starts it afresh."""

    needs: int
    """The fewest windows on which it can sound."""

    def __call__(self, value: float, /) -> bool: ...


class Cusum:
    """Adds up the evidence against the owner, and forgets it as far as she disproves it.

    This is Page's cumulative sum. If the owner's windows were independent, with E[exp(evidence)]
    ≤ 1, then by Lorden's bound her alarms would average at least exp(threshold) windows apart.
    """

    def __init__(self, *, stranger: float, neutral: float, weight: float, threshold: float) -> None:
        """A score of `neutral` is no evidence. One of `stranger` or less counts as `weight`."""
        self._stranger, self._neutral, self._weight = stranger, neutral, weight
        self._threshold, self._sum = threshold, 0.0
        self.needs = math.ceil(threshold / weight)

    @classmethod
    def calibrated(cls, classifier: Classifier, false_alarms_per_window: float) -> Self:
        """Give windows the greatest weight at which the owner's held-out scores keep the bound.

        The neutral score lies near the strangers', as an owner's scores sink after enrolment.
        """
        stranger, own = float(classifier.background_scores.mean()), classifier.owner_scores
        if (margin := _NEUTRAL * (float(own.mean()) - stranger)) > 0:
            evidence = np.minimum(1 - (own - stranger) / margin, 1)
            for weight in _WEIGHTS:
                if np.exp(weight * evidence).mean() <= 1:
                    return cls(
                        stranger=stranger,
                        neutral=stranger + margin,
                        weight=float(weight),
                        threshold=-math.log(false_alarms_per_window),
                    )
        raise NotEnoughEvidenceError(
            "the profile cannot tell its owner from other people; enrol again, with more walking"
        )

    def __call__(self, score: float) -> bool:
        evidence = min((self._neutral - score) / (self._neutral - self._stranger), 1)
        self._sum = max(self._sum + self._weight * evidence, 0)
        if sounds := self._sum >= self._threshold:
            self._sum = 0
        return sounds


@dataclass(frozen=True)
class Alarm:
    """The phone seems to have changed hands."""

    second: float
    """Since the stream began, at the end of the window that decided it."""


_DEFAULTS = MonitorSettings()


class Monitor:
    """Watches one stream. It holds less than a window of it, and a few counts."""

    def __init__(
        self, judge: Callable[[Floats], Floats], rule: Rule, settings: ModelSettings
    ) -> None:
        """`judge` turns windows, (n, 150, 9), into the numbers that `rule` takes."""
        self._judge, self._rule, self._settings = judge, rule, settings
        self.windows = 0
        """How many have been judged."""
        self.unused: Counter[str] = Counter()
        """How many have been left out, by reason. They count neither for nor against anyone."""

    @classmethod
    def of(cls, profile: Profile, settings: MonitorSettings = _DEFAULTS) -> Self:
        rule = Cusum.calibrated(profile.classifier, settings.false_alarms_per_window)
        return cls(profile.scores, rule, profile.encoder.settings)

    def watch(self, blocks: Iterable[Block]) -> Iterator[Alarm]:
        """Yield alarms as they arise. Raise at the end if there never could have been one."""
        for windows, ends in self._usable(blocks):
            for value, end in zip(self._judge(windows).tolist(), ends.tolist(), strict=True):
                self.windows += 1
                if self._rule(value):
                    yield Alarm(round(end, 2))
        if self.windows < self._rule.needs:
            reasons = ", ".join(f"{count} {reason}" for reason, count in self.unused.items())
            raise NotEnoughEvidenceError(
                f"not enough evidence: {self.windows} usable windows, but an alarm takes "
                f"{self._rule.needs}" + (f" (windows left out: {reasons})" if reasons else "")
            )

    def _usable(self, blocks: Iterable[Block]) -> Iterator[tuple[Floats, Floats]]:
        """Yield the windows that each block completes, and the seconds at which they end."""
        held: Floats = np.empty((0, CHANNELS), np.float32)
        for block in blocks:
            signal = block.signal if block.after_gap else np.concatenate([held, block.signal])
            found = cut(signal, hop=HOP)
            keep = wanted(found.moving, self._settings)
            self.unused += Counter(found.dropped)
            self.unused.update("moving" if moving else "still" for moving in found.moving[~keep])
            if keep.any():
                ends = found.starts[keep] + WINDOW - (len(signal) - len(block.signal))
                yield found.windows[keep], block.start + ends / RATE
            held = signal[max((len(signal) - WINDOW) // HOP + 1, 0) * HOP :]
