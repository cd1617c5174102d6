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


class PcStream:
    """Finds situations, one observation at a time."""

    def __init__(self, width: int, settings: DetectorSettings) -> None:
        self._settings = settings
        self._members: list[Floats] = []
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
        situation = int(self.classify(observation[None])[0])
        self._drifting.append(observation)
        if situation == UNKNOWN:
            if len(self._drifting) < self._settings.drift:
                return []
            situation = self._open_situation()
        settled, self._drifting = self._drifting, []
        self._refit(situation, np.vstack([self._members[situation], settled]))
        return [situation] * len(settled)

    def classify(self, observations: Floats) -> Ints:
        """Return the nearest situation to each of (n, width), or `UNKNOWN`. Nothing is learnt."""
        if not self._members:
            return np.full(len(observations), UNKNOWN)
        offsets = observations[None] - self._means[:, None]  # (situations, n, width)
        distances = np.linalg.norm(offsets @ self._axes, axis=2)
        near = distances.min(axis=0) <= self._settings.radius
        return np.where(near, distances.argmin(axis=0), UNKNOWN)

    def _open_situation(self) -> int:
        width = self._means.shape[1]
        self._members.append(np.empty((0, width)))
        self._means = np.vstack([self._means, np.zeros(width)])
        self._axes = np.concatenate([self._axes, np.zeros((1, width, width))])
        return len(self) - 1

    def _refit(self, situation: int, members: Floats) -> None:
        self._members[situation] = members = members[-self._settings.memory :]
        self._means[situation] = mean = members.mean(axis=0)
        offsets = members - mean
        variances, components = np.linalg.eigh(offsets.T @ offsets / (len(members) - 1))
        variances, components = np.maximum(variances[::-1], _LEAST_VARIANCE), components[:, ::-1]
        explained_before = (np.cumsum(variances) - variances) / variances.sum()
        kept = explained_before < self._settings.variance
        self._axes[situation] = components * kept / np.sqrt(variances)
