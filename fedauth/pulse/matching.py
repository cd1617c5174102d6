"""Scoring a claim: a model that tells people apart, and an SVDD for each (section 5.4)."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import OneClassSVM

from fedauth.arrays import Floats, Ints

Gallery = Mapping[str, Floats]
"""Each enrolled person's aligned templates, (windows, dimensions), in time order."""

_LANDMARKS = 800
_ROWS_PER_TREE = 1500
_SVDD_GAMMA = 0.1
_SVDD_WEIGHT = 0.3
_SVDD_REACH = 0.85  # the squared distance, in units of window-to-window noise, that scores 0


class Matcher(Protocol):
    def score(self, name: str, probes: Floats) -> Floats:
        """Say how much each aligned template is like `name`'s. 0 is the default threshold."""

    def update(self, name: str, templates: Floats) -> None:
        """Refit one person's SVDD."""


class KernelMatcher:
    """The default: kernel ridge regression and SVDDs, on templates whitened by their noise."""

    def __init__(self, gallery: Gallery) -> None:
        self._names = list(gallery)
        self._whitening = _whitening(gallery)
        templates, labels = _labelled(gallery)
        # Noise that was measured on few windows makes every new window look far away.
        self._reach = _SVDD_REACH * (1 + 2 / len(labels))
        self._differentiator = make_pipeline(
            StandardScaler(with_std=False),
            Normalizer(),
            Nystroem(gamma=0.5, n_components=min(_LANDMARKS, len(labels)), random_state=0),
            Ridge(alpha=0.3, fit_intercept=False),
        )
        if len(gallery) > 1:
            self._differentiator.fit(templates @ self._whitening, np.eye(len(gallery))[labels])
        self._detectors: dict[str, OneClassSVM] = {}
        for name, own in gallery.items():
            self.update(name, own)

    def update(self, name: str, templates: Floats) -> None:
        self._detectors[name] = OneClassSVM(gamma=_SVDD_GAMMA).fit(templates @ self._whitening)

    def score(self, name: str, probes: Floats) -> Floats:
        white, detector = probes @ self._whitening, self._detectors[name]
        closeness = detector.score_samples(white) / detector.dual_coef_.sum()
        distance = -np.log(np.clip(closeness, 1e-300, 1 - 1e-9)) / _SVDD_GAMMA
        nearness: Floats = -_SVDD_WEIGHT * np.log(distance / self._reach)
        if len(self._names) == 1:
            return nearness
        own, rival = _own_and_rival(self._differentiator.predict(white), self._names.index(name))
        # The fewer people are enrolled, the more easily a stranger resembles one of them most.
        handicap = max(float(len(self._names) ** -0.5), 0.3)
        return nearness + own - rival / 2 - handicap


class ForestMatcher:
    """The paper's: a random forest must vote for the person, and their SVDD must then agree."""

    def __init__(self, gallery: Gallery) -> None:
        self._names = list(gallery)
        self._forest = fit_forest(gallery)
        self._detectors: dict[str, OneClassSVM] = {}
        for name, own in gallery.items():
            self.update(name, own)

    def update(self, name: str, templates: Floats) -> None:
        gamma = _SVDD_GAMMA / np.maximum(templates.var(axis=0).sum(), 1e-12)
        self._detectors[name] = OneClassSVM(gamma=gamma, nu=0.05).fit(templates)

    def score(self, name: str, probes: Floats) -> Floats:
        own, rival = _own_and_rival(self._forest.predict_proba(probes), self._names.index(name))
        detector = self._detectors[name]
        inside = detector.decision_function(probes) / detector.dual_coef_.sum()
        weaker: Floats = np.minimum(own - rival, inside)
        return weaker


MATCHERS: dict[str, type[KernelMatcher | ForestMatcher]] = {
    "kernel": KernelMatcher,
    "forest": ForestMatcher,
}


def fit_forest(gallery: Gallery) -> RandomForestClassifier:
    """Fit a forest whose classes are the gallery's people, in order."""
    rows, labels = _labelled(gallery)
    forest = RandomForestClassifier(max_samples=min(len(rows), _ROWS_PER_TREE), random_state=0)
    return forest.fit(rows, labels)


def _labelled(gallery: Gallery) -> tuple[Floats, Ints]:
    counts = [len(rows) for rows in gallery.values()]
    return np.vstack(list(gallery.values())), np.repeat(np.arange(len(gallery)), counts)


def _whitening(gallery: Gallery) -> Floats:
    """Shrink the directions in which one person's windows differ from one to the next."""
    steps = np.vstack([np.diff(templates, axis=0) for templates in gallery.values()])
    noise, directions = np.linalg.eigh(steps.T @ steps / (2 * len(steps)))
    matrix: Floats = directions / np.sqrt((noise + max(noise.mean(), 1e-6)) * len(noise))
    return matrix


def _own_and_rival(votes: Floats, column: int) -> tuple[Floats, Floats]:
    return votes[:, column], np.delete(votes, column, axis=1).max(axis=1, initial=0)
