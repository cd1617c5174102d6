"""Local training: a device pulls its owner's windows to its own secret code.

Random codes are close to orthogonal, so that also takes her windows away from everyone else's. A
device needs no windows and no code but its own.

With `clip`, `group` and `gradient_noise`, this is the enhanced SGD of Zhu et al., ESPIALCOG,
Algorithm 2. The same clipping and noise make an update differentially private.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from fedauth.arrays import Floats, Ints
from fedauth.auth.clipping import clipped_sum
from fedauth.auth.encoder import EMBEDDING, Encoder, Inputs
from fedauth.auth.features import Features
from fedauth.auth.settings import TrainingSettings
from fedauth.auth.unrolled import forward_all

SCALE, MARGIN = 6.0, 0.8
DAMPING = 0.93
"""Of the gradient through an output's norm. With all of it, a well-learnt device's update would be
orthogonal to its code, and the gate could not tell it from one that trains for another device."""


@dataclass(frozen=True)
class LocalData:
    """One device's windows, and the code that they are pulled to: one for all, or one each."""

    features: Features
    codes: Floats
    rng: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class LocalTrainer:
    """What all the devices of a round have in common."""

    encoder: Encoder
    global_model: Floats
    settings: TrainingSettings
    number: int
    """The round, as gradient noise falls with it."""

    def train(self, data: LocalData) -> Floats:
        """Return the local model, after SGD from the global model."""
        return self.train_together([data])[0]

    def update(self, data: LocalData) -> Floats:
        """Return the local model less the global model."""
        return self.train(data) - self.global_model

    def train_together(self, devices: Sequence[LocalData], on: str = "cpu") -> list[Floats]:
        """Return each local model. Data of the same shape share every pass through the model."""
        alike = defaultdict[object, dict[int, _Plan]](dict)
        for index, plan in enumerate(map(self._plan, devices)):
            alike[*map(len, plan.steps),][index] = plan
        models: dict[int, Floats] = {}
        for plans in alike.values():
            models |= zip(plans, self._descend([*plans.values()], on), strict=True)
        return [models[index] for index in range(len(devices))]

    def _plan(self, data: LocalData) -> _Plan:
        count = len(data.features)
        steps = [*_steps(count, self.settings, data.rng)]
        return _Plan(data, np.broadcast_to(data.codes, (count, EMBEDDING)), steps)

    def _descend(self, plans: Sequence[_Plan], on: str) -> Floats:
        settings = self.settings

        def stack(parts: Sequence[Floats | Ints | Tensor]) -> Tensor:
            tensors = [*map(torch.as_tensor, parts)]
            return (torch.stack(tensors) if len(parts) > 1 else tensors[0][None]).to(on)

        def gradient_of(rows: Ints) -> Tensor:
            each = [*zip(plans, rows, strict=True)]
            drawn = [self._inputs(plan.data, own) for plan, own in each]
            inputs = Inputs(stack([i.modes for i in drawn]), stack([i.statistics for i in drawn]))
            codes = stack([plan.codes[own] for plan, own in each])
            if not settings.clip:
                total = loss(codes, forward_all(self.encoder, models, inputs))
                return torch.autograd.grad(total, models)[0]
            sums = []
            for i, model in enumerate(models):
                loss_of = partial(loss, codes[i])
                sums.append(clipped_sum(self.encoder, model, inputs[i], loss_of, settings.clip))
            return torch.stack(sums)

        models = torch.tensor(self.global_model, device=on).expand(len(plans), -1).contiguous()
        models.requires_grad_()
        for rows in map(np.stack, zip(*(plan.steps for plan in plans), strict=True)):
            size = rows.shape[1]
            batches = np.array_split(rows, min(settings.group, size), axis=1)
            gradient = reduce(Tensor.add_, map(gradient_of, batches))
            models.detach().sub_(gradient, alpha=settings.learning_rate / size)
            if settings.gradient_noise:
                noise = [
                    p.data.rng.standard_normal(len(self.global_model), np.float32) for p in plans
                ]
                spread = settings.noise_in_round(self.number) / math.sqrt(size)
                models.detach().sub_(stack(noise), alpha=settings.learning_rate * spread)
        return models.numpy(force=True)

    def _inputs(self, data: LocalData, rows: Ints) -> Inputs:
        """Standardise and augment. Uniform noise is the quickest, and a layer's sums are normal."""
        inputs, rng = self.encoder.standardise(data.features[rows]), data.rng
        statistics = inputs.statistics.numpy()
        noise = rng.random(statistics.shape, np.float32) - 0.5
        statistics += self.settings.noise * math.sqrt(12) * noise
        hidden = rng.random(len(rows)) < self.settings.view_dropout
        statistics[hidden, : self.encoder.recorded_width] = 0
        return inputs


@dataclass(frozen=True)
class _Plan:
    """A device's code for each window, and the windows of each step."""

    data: LocalData
    codes: Floats
    steps: Sequence[Ints]


def loss(codes: Tensor, outputs: Tensor) -> Tensor:
    """Return the sum over windows, and over devices if there is an axis for them in front."""
    norms = outputs.norm(dim=-1).clamp(min=1e-12)
    cosines = (outputs * codes).sum(dim=-1) / norms.detach().lerp(norms, DAMPING)
    return softplus(SCALE * (MARGIN - cosines)).sum()


def _steps(count: int, settings: TrainingSettings, rng: np.random.Generator) -> Iterator[Ints]:
    size = min(count, settings.batch_size * settings.group)
    if settings.epochs:
        for _ in range(settings.epochs):
            yield from np.array_split(rng.permutation(count), count // size)
    else:
        for _ in range(settings.steps):
            yield rng.choice(count, size, replace=False)
