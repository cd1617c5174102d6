"""Attacks that know every honest update of the round, and all send the same vector."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from fedauth.arrays import Floats
from fedauth.federation.defenses.rule import squared_distances
from fedauth.simulation.attacks.base import Attack, View


class Colluding(Attack):
    def craft_all(self, view: View) -> Sequence[Floats]:
        return [self.vector(self.known(view))] * len(view.attackers)

    def known(self, view: View) -> Floats:
        """(n, d): the updates to work from."""
        return view.benign

    @abstractmethod
    def vector(self, benign: Floats) -> Floats:
        """(n, d) -> (d,)."""


class LittleIsEnough(Colluding):
    """Baruch et al., A Little Is Enough: shift the mean by z spreads in every coordinate."""

    z: float = 1.5

    def vector(self, benign: Floats) -> Floats:
        return np.asarray(benign.mean(axis=0) + self.z * _spread(benign))


class InnerProductManipulation(Colluding):
    """Xie et al., Fall of Empires: send the honest devices' mean backwards."""

    scale: float = Field(2, gt=0)

    def known(self, view: View) -> Floats:
        return np.stack(list(view.honest.values())) if view.honest else view.benign

    def vector(self, benign: Floats) -> Floats:
        return np.asarray(-self.scale * benign.mean(axis=0))


class MinMax(Colluding):
    """Shejwalkar and Houmansadr, Manipulating the Byzantine: go as far against the spread as
    leaves no honest update further away than the two furthest are from each other."""

    def vector(self, benign: Floats) -> Floats:
        mean, direction = benign.mean(axis=0), -_spread(benign)
        if not (a := float(direction @ direction)):
            return np.asarray(mean)
        # |offset + g·direction|² = the greatest distance is a quadratic in g, for each update.
        offsets = mean - benign
        b, c = offsets @ direction, np.vecdot(offsets, offsets) - squared_distances(benign).max()
        return np.asarray(mean + float(np.min((np.sqrt(b * b - a * c) - b) / a)) * direction)


def _spread(benign: Floats) -> Floats:
    return np.asarray(benign.std(axis=0, ddof=min(1, len(benign) - 1)))
