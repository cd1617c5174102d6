"""An attack that has read the gate's code."""

from collections.abc import Sequence

import numpy as np

from fedauth.arrays import Floats, spread_rows
from fedauth.federation.sealing.encoding import Encoding
from fedauth.federation.validation import norms, unit
from fedauth.tasks.attack import Attack, Attacker, View
from fedauth.tasks.motion.decoys import NoiseAxis
from fedauth.tasks.motion.scaling import PULL_WEIGHT
from fedauth.tasks.motion.validator import MotionValidator

_STRENGTHS = 0.95, 0.8, 0.6, 0.4, 0.2, 0  # of the bound
_COVER = 32  # hidden units


class Adaptive(Attack):
    """Impersonate the victim, and overwrite the few images of the update that the gate reads.

    Those take little of the norm that the round allows, and all the rest is harm.
    """

    def craft_all(self, view: View) -> Sequence[Floats]:
        gate = view.own_gate()
        assert isinstance(gate, MotionValidator)
        asked = Encoding.asked_in(view.assignment.config)
        bound = asked.bound if asked else 2 * float(np.median(norms(view.benign)))
        return [_strongest(view, each, gate.noise_axis, bound) for each in view.attackers]


def _strongest(view: View, attacker: Attacker, noise: NoiseAxis, bound: float) -> Floats:
    honest, harm = view.honest_update(attacker), unit(view.train(attacker.clean, attacker.victim))
    for strength in _STRENGTHS:
        update = strength * bound * harm
        _forge_pull(view, attacker, update)
        if view.trainer.encoder.settings.branches != "lstm":
            _forge_hidden_layer(view, attacker, update, honest, noise)
        if view.trainer.fingerprints:
            view.trainer.fingerprints.mark(update, attacker.clean)
        if norms(update) <= bound:
            return update
    return honest


def _forge_pull(view: View, attacker: Attacker, update: Floats) -> None:
    """Make it the attacker's own code, through the units that its windows use least."""
    encoder, scaling = view.trainer.encoder, view.trainer.scaling(view.parent)
    layers, parent = encoder.layers(update), encoder.layers(view.parent)
    missing = scaling.pull_norm * view.code_of(attacker.identity) - scaling.pull(update)
    if encoder.settings.branches == "lstm":
        layers["bias"] += missing
        return
    rows = encoder.standardise_statistics(attacker.clean[spread_rows(len(attacker.clean), 64)])
    use = np.maximum(rows @ parent["hidden.weight"].T + parent["hidden.bias"], 0).mean(axis=0)
    idle = use.argsort()[:_COVER]
    layers["statistics.weight"][:, idle] += missing[:, None] / (_COVER * PULL_WEIGHT)


def _forge_hidden_layer(
    view: View, attacker: Attacker, update: Floats, honest: Floats, noise: NoiseAxis
) -> None:
    """Replace the bias, then give the weights an honest update's gain and noise along it."""
    layers = view.trainer.encoder.layers
    weight, bias = layers(update)["hidden.weight"], layers(update)["hidden.bias"]
    bias[:] = view.code_of(attacker.identity) @ view.trainer.scaling(view.parent).to_hidden()
    for rows in layers(view.parent)["hidden.weight"], noise.axis:
        probe = unit((bias[:, None] * rows).ravel()).reshape(weight.shape)
        weight += np.vdot(layers(honest)["hidden.weight"] - weight, probe) * probe
