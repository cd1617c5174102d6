"""Local training: a device pulls its owner's windows to its code and away from all the others.

The codes are public, so a device needs no windows but its own, and owners do not collapse into
one "not background" cluster as they do under a contrastive loss.

With `clip`, `group` and `gradient_noise`, this is the enhanced SGD of Zhu et al., ESPIALCOG,
Algorithm 2. The same clipping and noise make an update differentially private.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from fedauth.arrays import Floats, Ints
from fedauth.auth.clipping import clipped_sum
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
    number: int = 1,
) -> Floats:
    """Return the weights after local SGD in the round `number`.

    `labels` picks the row of `codes` for each window.
    """
    flat = torch.tensor(weights, requires_grad=True)
    labels = np.broadcast_to(labels, len(features))

    def gradient_of(rows: Ints, share: float) -> Tensor:
        inputs = _augment(encoder, encoder.standardise(features[rows]), settings, rng)
        loss = partial(_loss, torch.from_numpy(codes), torch.tensor(labels[rows]))
        if settings.clip:
            return share * clipped_sum(encoder, flat, inputs, loss, settings.clip)
        return torch.autograd.grad(share * loss(encoder.forward(flat, inputs)), flat)[0]

    for group in _groups(len(features), settings, rng):
        batches = np.array_split(group, min(settings.group, len(group)))
        for gradient in [gradient_of(rows, 1 / len(group)) for rows in batches]:
            flat.detach().sub_(gradient, alpha=settings.learning_rate)
        if settings.gradient_noise:
            noise = torch.from_numpy(rng.standard_normal(len(flat), np.float32))
            spread = settings.noise_in_round(number) / math.sqrt(len(group))
            flat.detach().sub_(noise, alpha=settings.learning_rate * spread)
    return flat.detach().numpy()


def _loss(codes: Tensor, labels: Tensor, embeddings: Tensor) -> Tensor:
    logits = SCALE * (embeddings @ codes.T - MARGIN * one_hot(labels, len(codes)))
    return cross_entropy(logits, labels, reduction="sum")


def _groups(count: int, settings: TrainingSettings, rng: np.random.Generator) -> Iterator[Ints]:
    """Yield the rows of each step."""
    size = min(count, settings.batch_size * settings.group)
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
