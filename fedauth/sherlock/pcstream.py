"""Situations in a stream, after Mirsky, Shapira, Rokach and Elovici, "pcStream: A Stream
Clustering Algorithm for Dynamically Detecting and Managing Temporal Contexts".

A situation is a PCA model of its latest observations, so situations may overlap in space.
"""

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.sherlock.settings import DetectorSettings

UNKNOWN = -1
"""The situation of an observation that is far from all of them."""
_LEAST_VARIANCE = 1e-6  # of standardised features: a phone at rest repeats itself exactly
_BATCH = 1024  # observations measured against every situation at a time


class PcStream:
    """Finds situations, one observation at a time."""

    def __init__(self, width: int, settings: DetectorSettings) -> None:
        self._settings = settings
        self._members: list[Floats] = []  # (width, n): NumPy is quicker along the long axis
        self._means = np.empty((0, width))
        self._axes = np.empty((0, width, width))  # components over their spreads; 0 if dropped
        self._drifting: list[Floats] = []

    def __len__(self) -> int:
        return len(self._members)

    def learn(self, observation: Floats) -> list[int]:
        """Take an observation, and return the situations of all that this one settles.

        Observations far from every situation wait in a buffer. If it fills they become a new
        situation, and if a familiar observation interrupts them they join that one's.
        """
        situation = int(self._nearest(observation[None])[0])
        self._drifting.append(observation)
        if situation == UNKNOWN:
            if len(self._drifting) < self._settings.drift:
                return []
            situation = self._open_situation()
        settled, self._drifting = self._drifting, []
        self._refit(situation, np.concatenate([self._members[situation], np.transpose(settled)], 1))
        return [situation] * len(settled)

    def classify(self, observations: Floats) -> Ints:
        """Return the nearest situation to each of (n, width), or `UNKNOWN`. Nothing is learnt."""
        batches = np.split(observations, range(_BATCH, len(observations), _BATCH))
        return np.concatenate([self._nearest(batch) for batch in batches])

    def _nearest(self, observations: Floats) -> Ints:
        if not self._members:
            return np.full(len(observations), UNKNOWN)
        offsets = (observations - self._means[:, None]) @ self._axes  # (situations, n, width)
        squares = np.vecdot(offsets, offsets)
        near = squares.min(axis=0) <= self._settings.radius**2
        return np.where(near, squares.argmin(axis=0), UNKNOWN)

    def _open_situation(self) -> int:
        width = self._means.shape[1]
        self._members.append(np.empty((width, 0)))
        self._means = np.vstack([self._means, np.zeros(width)])
        self._axes = np.concatenate([self._axes, np.zeros((1, width, width))])
        return len(self) - 1

    def _refit(self, situation: int, members: Floats) -> None:
        self._members[situation] = members = members[:, -self._settings.memory :]
        count = members.shape[1]
        self._means[situation] = mean = members.sum(axis=1) / count
        offsets = members - mean[:, None]
        variances, components = np.linalg.eigh(offsets @ offsets.T / (count - 1))
        variances, components = np.maximum(variances[::-1], _LEAST_VARIANCE), components[:, ::-1]
        explained = variances.cumsum()
        kept = explained - variances < self._settings.variance * explained[-1]
        self._axes[situation] = components * (kept / np.sqrt(variances))
