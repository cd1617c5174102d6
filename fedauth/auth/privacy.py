"""What clipping and noise guarantee, by Opacus's Rényi accountant.

The unit is a person, since a gait is in every one of her windows: replacing them all moves a
step's sum of G clipped gradients by at most 2GC, under noise of spread σ√G.
"""

import math
import warnings

from opacus.accountants import RDPAccountant  # type: ignore[import-untyped]

from fedauth.auth.settings import TrainingSettings

DELTA = 1e-5
_ORDERS = [1 + 1.2**power for power in range(-50, 40)]


def epsilon(settings: TrainingSettings, rounds: int, delta: float = DELTA) -> float:
    """Return ε for a device that sends an update in every round. Infinity is no guarantee."""
    if not (settings.clip and settings.gradient_noise) or settings.epochs:
        return math.inf  # with epochs, the number of steps depends on her windows
    sensitivity = 2 * settings.clip * math.sqrt(settings.batch_size * settings.group)
    accountant = RDPAccountant()
    accountant.history = [
        (settings.noise_in_round(number) / sensitivity, 1.0, settings.steps)
        for number in range(1, rounds + 1)
    ]
    with warnings.catch_warnings(action="ignore"):  # that more orders might give a tighter bound
        return float(accountant.get_epsilon(delta, alphas=_ORDERS))
