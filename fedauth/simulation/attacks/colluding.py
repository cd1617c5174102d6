"""Attacks that know every honest update of the round, and all send the same vector."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.federation.defenses.rule import squared_distances
from fedauth.simulation.attacks.base import Attack, View


class LittleIsEnough(Attack):
    """Baruch et al., A Little Is Enough: shift the mean by z spreads in every coordinate."""

    z: float = 1.5
    """The paper derives it from the number of attackers, by a formula that fails for a majority."""

    def craft_all(self, view: View) -> Sequence[Floats]:
        return [view.benign.mean(axis=0) + self.z * _spread(view.benign)] * len(view.attackers)


class InnerProductManipulation(Attack):
    """Xie et al., Fall of Empires: send the honest devices' mean backwards."""

    scale: float | None = Field(None, gt=0)
    """By default, just what cancels the honest updates. A reversed model still tells people
    apart, so that hurts more than overshooting does."""

    def craft_all(self, view: View) -> Sequence[Floats]:
        honest = list(view.honest.values()) or list(view.benign)
        scale = self.scale or len(honest) / len(view.attackers)
        return [-scale * np.mean(honest, axis=0)] * len(view.attackers)


class MinMax(Attack):
    """Shejwalkar and Houmansadr, Manipulating the Byzantine: go as far against the spread as
    leaves no honest update further away than the two furthest are from each other."""

    def craft_all(self, view: View) -> Sequence[Floats]:
        return [_furthest_unnoticed(view.benign)] * len(view.attackers)


def _furthest_unnoticed(benign: Floats) -> Floats:
    mean, direction = benign.mean(axis=0), -_spread(benign)
    if not (a := float(direction @ direction)):
        return np.asarray(mean)
    # |offset + g·direction|² = the greatest distance is a quadratic in g, for each update.
    offsets = mean - benign
    b, c = offsets @ direction, np.vecdot(offsets, offsets) - squared_distances(benign).max()
    return np.asarray(mean + float(np.min((np.sqrt(b * b - a * c) - b) / a)) * direction)


def _spread(benign: Floats) -> Floats:
    return np.asarray(benign.std(axis=0, ddof=min(1, len(benign) - 1)))
