"""What the gate asks of a task's validation data. Updates and gradients are flat vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.storage import Arrays


@dataclass(frozen=True)
class LinearLayer:
    """A fully connected layer of a classifier, as the validation examples meet it."""

    tensor: int
    """The place of its (outputs, inputs) weights among the trainable tensors."""
    inputs: Floats
    """(examples, inputs)"""
    sensitivity: Floats
    """(classes, outputs): each logit's gradient at the layer's output, as a mean over examples."""


class ValidationData(Protocol):
    """The requester's examples, with the model and the local training that the devices use.

    The gate never calls two of these methods at once for the same round, unless the object has
    `workers`, which then train the references.
    """

    @property
    def strata(self) -> Ints:
        """Each example's class or, for a regression, the quantile bin of its target."""

    @property
    def shapes(self) -> Sequence[Sequence[int]]:
        """The trainable tensors' shapes, in flat order. A matrix is (outputs, inputs)."""

    def flatten(self, model: Arrays) -> Floats:
        """Return a model's trainable parameters as a flat vector."""

    def train(self, model: Arrays, rows: Ints, rng: np.random.Generator) -> Floats:
        """Return the update of a device that holds these examples."""

    def mae(self, model: Arrays, update: Floats) -> float:
        """Return the validation MAE of the global model plus an update."""

    def loss(self, model: Arrays, update: Floats) -> float:
        """Return the same model's training loss."""

    def mae_gradient(self, model: Arrays) -> tuple[float, Floats]:
        """Return the global model's validation MAE, and its gradient."""

    def linear_layers(self, model: Arrays) -> Sequence[LinearLayer]:
        """Return a classifier's first and last fully connected layers. A regression gives none."""
