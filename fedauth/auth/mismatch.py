"""Whether a model's background people are fit to stand for an owner's strangers.

If they are synthetic, or carry their phones elsewhere, her classifier learns that difference and
not her gait. Every stranger who carries a phone as she does then passes, and no score of the
background's shows it. What does show is that she lies further from them than they do from each
other.
"""

import math

import numpy as np

from fedauth.arrays import Floats, Ints

MOST_MISMATCH = 1.25
_FURTHEST = 4  # standard deviations, so that no one statistic decides


def mismatch(owner: Floats, background: Floats, person: Ints) -> float:
    """Return her distance from the background, over its median person's from the rest of it.

    Rows are windows, and columns their statistics.
    """
    if len(people := np.unique(person)) < 2:
        return math.inf
    usual = [_distance(background[person == who], background[person != who]) for who in people]
    return _distance(owner, background) / float(np.median(usual))


def _distance(windows: Floats, others: Floats) -> float:
    """Return the median window's mean squared z-score.

    The mean window's would be far larger for someone who enrols only one kind of motion.
    """
    z = (windows - others.mean(axis=0)) / (others.std(axis=0) + 1e-4)
    return float(np.median(np.square(z.clip(-_FURTHEST, _FURTHEST)).mean(axis=1)))
