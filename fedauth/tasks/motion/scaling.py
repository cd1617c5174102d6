"""The two vectors by which the gate tells whose code an update trains for, and their sizes.

For a window with error δ at the output, the output layer's gradient is δhᵀ, where no h is negative.
So the sum of its columns, the *pull*, points to the code c. The hidden bias gets Wᵀδ in its active
units, for the output weights W, and so points to Wᵀc.

A cosine is not of degree two, but ⟨a, b⟩ ≥ τ (‖a‖² + ‖b‖²) / 2 is. It implies a cosine of at least
τ, and is the same thing if both norms are equal. So a device rescales its update until they are.
"""

import math
from dataclasses import dataclass

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.encoder import EMBEDDING, HIDDEN, Encoder
from fedauth.federation.validation import norms
from fedauth.sharing.wires import Wire

# In learning rates. They give an update about the size that one step of SGD has.
_PULL, _BIAS = 10, 0.15
PULL_WEIGHT = 1 / 8  # of each column: a power of two, which costs a wire no bits


@dataclass(frozen=True)
class Scaling:
    """What an update of one global model is expected to look like."""

    encoder: Encoder
    parent: Floats
    learning_rate: float

    @property
    def pull_norm(self) -> float:
        return _PULL * self.learning_rate

    def pull[Flat: (Floats, Wire)](self, update: Flat) -> Flat:
        """(256,): where the output layer's update leads."""
        layers = self.encoder.layers(update)
        if "statistics.weight" not in layers:
            return layers["bias"]
        weight, mix = layers["statistics.weight"], np.full(HIDDEN, PULL_WEIGHT, np.float32)
        return weight.matmul(mix, bits=4) if isinstance(weight, Wire) else weight @ mix

    def to_hidden(self) -> Floats:
        """(256, 128): from a code to the update of the hidden bias that is expected of it."""
        weights = self.encoder.layers(self.parent)["statistics.weight"]
        usual = float(norms(weights.ravel())) / math.sqrt(EMBEDDING)  # of Wᵀc, for a random c
        return weights * (_BIAS * self.learning_rate / (usual or 1))

    def apply(self, update: Floats, code: Floats) -> None:
        """Rescale in place: the hidden layer by one factor, and all the rest by another."""
        layers = self.encoder.layers(update)
        update *= self.pull_norm / (float(norms(self.pull(update))) or 1)
        if "hidden.bias" in layers:
            factor = norms(code @ self.to_hidden()) / (norms(layers["hidden.bias"]) or 1)
            layers["hidden.weight"] *= factor
            layers["hidden.bias"] *= factor
