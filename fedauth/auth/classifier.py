"""An owner's classifier and its threshold, fitted on her phone.

It is a kernel ridge regression of her windows against the background people's. The encoder never
trains on those people, so to it they are strangers, and their scores can set the threshold.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg

from fedauth.arrays import Floats, Ints, Mask
from fedauth.auth.settings import ProfileSettings
from fedauth.auth.space import kernel
from fedauth.metrics import threshold_at

_RIDGE, _SVM_PENALTY = 0.2, 10
_OWNER_PARTS = 5
_CAUTION = 10  # a handful of background people understate how well the luckiest strangers do
_TAIL = 0.04  # the rise in score that makes strangers' windows e times rarer


@dataclass(frozen=True)
class Classifier:
    """Scores located windows: about 1 for the owner's, and 0 for anyone else's."""

    points: Floats
    coefficients: Floats
    intercept: float
    threshold: float
    owner_scores: Floats
    """Her enrolment windows' scores in time order, each with its fifth of them left out."""
    background_scores: Floats
    """The background windows' scores, each with its whole person left out."""

    @classmethod
    def fit(
        cls, owner: Floats, background: Floats, person: Ints, settings: ProfileSettings
    ) -> Self:
        """Fit to located windows. `person`, ascending, says whose each background window is."""
        points = np.vstack([owner, background])
        is_owner = np.arange(len(points)) < len(owner)
        parts = np.arange(len(owner)) * _OWNER_PARTS // len(owner)
        groups = np.concatenate([parts, _OWNER_PARTS + person])
        solve = _svm if settings.classifier == "svm" else _ridge
        coefficients, intercept, held_out = solve(kernel(points, points), is_owner, groups)
        own, unseen = held_out[is_owner], held_out[~is_owner]
        threshold = _threshold(unseen, settings.false_accept_rate / _CAUTION)
        return cls(points, coefficients, intercept, threshold, own, unseen)

    def scores(self, located: Floats) -> Floats:
        return kernel(located, self.points) @ self.coefficients + self.intercept


def _threshold(unseen: Floats, false_accept_rate: float) -> float:
    """A few people rarely include the owner's lookalike, so their quantile alone is too low.

    Their mean is steadier. Strangers' scores fall off about exponentially beyond twice that.
    """
    floor = 2 * float(unseen.mean()) - _TAIL * math.log(false_accept_rate)
    return max(threshold_at(unseen, false_accept_rate), floor)


def _ridge(gram: Floats, is_owner: Mask, groups: Ints) -> tuple[Floats, float, Floats]:
    """Return coefficients, an intercept, and each row's score had its group been left out."""
    inverse = scipy.linalg.inv(gram + _RIDGE * np.eye(len(gram), dtype=gram.dtype), assume_a="pos")
    coefficients, held_out = inverse[:, is_owner].sum(axis=1), is_owner.astype(np.float32)
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        held_out[rows] -= np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    return coefficients, 0.0, held_out


def _svm(gram: Floats, is_owner: Mask, groups: Ints) -> tuple[Floats, float, Floats]:
    """The same for the local baseline, with its margins at -1 and 1 moved to 0 and 1."""
    from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict  # slow to import
    from sklearn.svm import SVC

    svm = SVC(kernel="precomputed", C=_SVM_PENALTY, class_weight="balanced").fit(gram, is_owner)
    held_out = cross_val_predict(
        svm, gram, is_owner, groups=groups, cv=LeaveOneGroupOut(), method="decision_function"
    )
    coefficients = np.zeros(len(gram), np.float32)
    coefficients[svm.support_] = svm.dual_coef_[0] / 2
    return coefficients, float(svm.intercept_[0] + 1) / 2, (held_out + 1) / 2
