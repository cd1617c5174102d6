"""Local training: a device pulls its owner's windows to its code and away from all the others.

The codes are public, so a device needs no windows but its own, and owners do not collapse into
one "not background" cluster as they do under a contrastive loss.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from fedauth.arrays import Floats, Ints
from fedauth.auth.encoder import Encoder, Inputs
from fedauth.auth.features import Features
from fedauth.auth.settings import TrainingSettings

SCALE, MARGIN = 6.0, 0.3


def train(
    encoder: Encoder,
    weights: Floats,
    features: Features,
    *,
    labels: Ints | int,
    codes: Floats,
    settings: TrainingSettings,
    rng: np.random.Generator,
) -> Floats:
    """Return the weights after local SGD. `labels` picks the row of `codes` for each window."""
    flat = torch.tensor(weights, requires_grad=True)
    labels = np.broadcast_to(labels, len(features))
    for rows in _batches(len(features), settings, rng):
        inputs = _augment(encoder, encoder.standardise(features[rows]), settings, rng)
        cosines = encoder.forward(flat, inputs) @ torch.from_numpy(codes).T
        [gradient] = torch.autograd.grad(_loss(cosines, torch.tensor(labels[rows])), flat)
        flat.detach().sub_(gradient, alpha=settings.learning_rate)
    return flat.detach().numpy()


def _loss(cosines: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(SCALE * (cosines - MARGIN * one_hot(labels, cosines.shape[1])), labels)


def _batches(count: int, settings: TrainingSettings, rng: np.random.Generator) -> Iterator[Ints]:
    size = min(count, settings.batch_size)
    if settings.epochs:
        for _ in range(settings.epochs):
            yield from np.array_split(rng.permutation(count), count // size)
    else:
        for _ in range(settings.steps):
            yield rng.choice(count, size, replace=False)


def _augment(
    encoder: Encoder, inputs: Inputs, settings: TrainingSettings, rng: np.random.Generator
) -> Inputs:
    statistics = inputs.statistics.numpy()
    statistics = statistics + settings.noise * rng.standard_normal(statistics.shape, np.float32)
    statistics[rng.random(len(inputs)) < settings.view_dropout, : encoder.recorded_width] = 0
    return Inputs(inputs.modes, torch.from_numpy(statistics))
