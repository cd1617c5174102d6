"""An owner's classifier and its threshold, fitted on her phone.

It is a kernel ridge regression of her windows against the background people's, on the shared
embedding and the window's own statistics together. The encoder never trains on the background
people, so to it they are strangers, and their scores can set the threshold.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from fedauth.arrays import Floats, Ints
from fedauth.auth.encoder import Encoder
from fedauth.auth.features import Features
from fedauth.auth.settings import ProfileSettings
from fedauth.metrics import threshold_at

_SHARPNESS, _RIDGE = 3.0, 0.3
_MOST_WINDOWS = 400
_OWNER_PARTS = 5


def locate(encoder: Encoder, weights: Floats, features: Features) -> Floats:
    """Return each window as the unit vector that classifiers compare, (n, width)."""
    statistics = encoder.standardise_statistics(features)
    statistics /= np.linalg.norm(statistics, axis=1, keepdims=True)
    return np.hstack([encoder.embed(weights, features), statistics]) * 0.5**0.5


@dataclass(frozen=True)
class Classifier:
    """Scores located windows: about 1 for the owner's, and 0 for anyone else's."""

    points: Floats
    coefficients: Floats
    threshold: float
    owner_scores: Floats
    """Her enrolment windows' scores in time order, each with its fifth of them left out."""
    background_scores: Floats
    """The background windows' scores, each with its whole person left out."""
    background_person: Ints

    @classmethod
    def fit(
        cls, owner: Floats, background: Floats, person: Ints, settings: ProfileSettings
    ) -> Self:
        """Fit to located windows. `person` says whose each background window is."""
        owner, background, person = thin(owner), thin(background), thin(person)
        points = np.vstack([owner, background])
        kernel = _kernel(points, points) + _RIDGE * np.eye(len(points), dtype=np.float32)
        inverse = scipy.linalg.inv(kernel, assume_a="pos")
        coefficients = inverse[:, : len(owner)].sum(axis=1)

        def errors(groups: list[Ints]) -> Floats:
            """Each row's label less its score had its group been left out, in closed form."""
            return np.concatenate(
                [np.linalg.solve(inverse[np.ix_(g, g)], coefficients[g]) for g in groups]
            )

        own = 1 - errors(np.array_split(np.arange(len(owner)), _OWNER_PARTS))
        unseen = -errors([len(owner) + np.flatnonzero(person == who) for who in np.unique(person)])
        threshold = threshold_at(unseen, settings.false_accept_rate)
        return cls(points, coefficients, threshold, own, unseen, person)

    def scores(self, located: Floats) -> Floats:
        return _kernel(located, self.points) @ self.coefficients


def thin(rows: np.ndarray) -> np.ndarray:
    """Keep an even spread of as many rows as a classifier learns from."""
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_WINDOWS)).astype(int)]


def _kernel(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.exp(_SHARPNESS * (a @ b.T - 1)))
