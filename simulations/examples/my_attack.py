"""An attack of your own.

fedauth simulate --attack "my_attack.py:Rewind(scale=2)" --attackers 0.3
"""

import numpy as np

from fedauth.arrays import Floats
from fedauth.simulation.attacks import Attack, Attacker, View


class Rewind(Attack):
    """Play every window backwards, and train it under the victim's code."""

    scale: float = 1.0

    def poison(self, windows: Floats, rng: np.random.Generator) -> Floats:
        return windows[:, ::-1]

    def craft(self, view: View, attacker: Attacker) -> Floats:
        return self.scale * view.train(attacker.poisoned, attacker.victim)
