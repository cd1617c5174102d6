"""An owner's profile: a small classifier and a threshold, fitted on her phone.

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


def locate(encoder: Encoder, weights: Floats, features: Features) -> Floats:
    """Return each window as the unit vector that profiles compare, (n, width)."""
    statistics = encoder.standardise_statistics(features)
    statistics /= np.linalg.norm(statistics, axis=1, keepdims=True)
    return np.hstack([encoder.embed(weights, features), statistics]) * 0.5**0.5


@dataclass(frozen=True)
class Profile:
    points: Floats
    coefficients: Floats
    threshold: float

    @classmethod
    def fit(
        cls, owner: Floats, background: Floats, person: Ints, settings: ProfileSettings
    ) -> Self:
        """Fit to located windows. `person` says whose each background window is."""
        owner, background, person = _thin(owner), _thin(background), _thin(person)
        points = np.vstack([owner, background])
        kernel = _kernel(points, points) + _RIDGE * np.eye(len(points), dtype=np.float32)
        inverse = scipy.linalg.inv(kernel, assume_a="pos")
        coefficients = inverse[:, : len(owner)].sum(axis=1)
        # What each background person would score had she been left out, in closed form.
        groups = [len(owner) + np.flatnonzero(person == who) for who in np.unique(person)]
        unseen = [-np.linalg.solve(inverse[np.ix_(g, g)], coefficients[g]) for g in groups]
        threshold = threshold_at(np.concatenate(unseen), settings.false_accept_rate)
        return cls(points, coefficients, threshold)

    def scores(self, located: Floats) -> Floats:
        """Return a score for each window: about 1 for the owner's, 0 for anyone else's."""
        return _kernel(located, self.points) @ self.coefficients


def _kernel(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.exp(_SHARPNESS * (a @ b.T - 1)))


def _thin(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_WINDOWS)).astype(int)]
