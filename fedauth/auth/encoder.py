"""The shared model: an LSTM over a window's modes, beside a small network over their statistics.

An encoder holds no weights. They are one flat vector, passed in, so that any number of threads
and devices can use the same encoder and an update is a plain difference of vectors.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear, normalize

from fedauth.arrays import Floats, Ints, Mask, spread_rows
from fedauth.auth.cohort import Cohort
from fedauth.auth.features import Features, extract
from fedauth.auth.recurrence import UNITS, recur
from fedauth.auth.settings import ModelSettings
from fedauth.auth.views import mirror
from fedauth.sharing.wires import Wire
from fedauth.threads import adopt_limit

WEIGHTS = "encoder"  # the name of the flat vector, in messages and in a model file
EMBEDDING = 256  # wide enough that random codes are close to orthogonal, which the gate relies on
HIDDEN = 128
LSTM_LAYERS, LSTM_UNITS = 2, UNITS
SAMPLES_PER_STEP = 10
_CLIP = 5  # standard deviations
_BATCH = 512
_MIRRORED = 32  # windows, to see which statistics a mirror changes

Recurrence = Callable[[Tensor, Tensor], Tensor]
"""From the input's part in an LSTM layer's gates, and the weights of its state, to its states."""


@dataclass(frozen=True)
class Inputs:
    """Standardised features: modes (n, steps, series × samples) and statistics (n, all)."""

    modes: Tensor
    statistics: Tensor

    def __len__(self) -> int:
        return len(self.modes)

    def __getitem__(self, rows: int | slice | Ints) -> Self:
        return type(self)(self.modes[rows], self.statistics[rows])


@dataclass(frozen=True)
class Encoder:
    """The architecture, and a scaler that is fitted on the public background people alone."""

    settings: ModelSettings
    mode_spread: Floats
    mean: Floats
    spread: Floats
    recorded_width: int
    """How many of the statistics, counted from the first, describe the view as recorded."""
    aligned_width: int
    """How many of the next describe the aligned view. The rest are the rhythm."""
    steady: Mask
    """The statistics that stay the same when the phone is turned, or moved to the other side."""

    @classmethod
    def fit(cls, background: Cohort) -> Self:
        features = background.features
        statistics = features.statistics
        rows = spread_rows(len(features), _MIRRORED)
        mirrored = extract(mirror(background.windows[rows]), background.settings).statistics
        spread = statistics.std(axis=0) + 1e-4
        steady = np.abs(mirrored - statistics[rows]).mean(axis=0) < 0.05 * spread
        steady[: features.recorded.shape[1]] = False
        return cls(
            background.settings,
            features.modes.astype(np.float32).std(axis=(0, 1)) + 1e-4,
            statistics.mean(axis=0),
            spread,
            features.recorded.shape[1],
            features.aligned.shape[1],
            steady,
        )

    @property
    def aligned(self) -> slice:
        """The statistics of the aligned view."""
        return slice(self.recorded_width, self.recorded_width + self.aligned_width)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The parameters, in the order of the flat vector."""
        shapes: dict[str, tuple[int, ...]] = {}
        if self.settings.branches != "lstm":
            shapes |= {
                "hidden.weight": (HIDDEN, len(self.mean)),
                "hidden.bias": (HIDDEN,),
                "statistics.weight": (EMBEDDING, HIDDEN),
            }
        if self.settings.branches != "statistics":
            width, gates = len(self.mode_spread) * SAMPLES_PER_STEP, 4 * LSTM_UNITS
            for layer in range(LSTM_LAYERS):
                weights = (gates, LSTM_UNITS if layer else width), (gates, LSTM_UNITS)
                shapes |= zip(lstm_names(layer), [*weights, (gates,), (gates,)], strict=True)
            shapes["modes.weight"] = (EMBEDDING, LSTM_UNITS)
        return shapes | {"bias": (EMBEDDING,)}

    def initial_weights(self, rng: np.random.Generator) -> Floats:
        parts = [
            rng.uniform(-1, 1, math.prod(shape)) / math.sqrt(shape[-1]) * (len(shape) > 1)
            for shape in self.shapes.values()
        ]
        return np.concatenate(parts, dtype=np.float32)

    def parameters(self, weights: Tensor) -> dict[str, Tensor]:
        """Return named views into the flat vector."""
        adopt_limit()  # every pass through the model begins here
        shapes = self.shapes
        parts = weights.split_with_sizes([math.prod(shape) for shape in shapes.values()])
        return {name: part.view(shapes[name]) for name, part in zip(shapes, parts, strict=True)}

    def layers[Flat: (Floats, Wire)](self, flat: Flat) -> dict[str, Flat]:
        """The same for an array, or for an update that only the gate's measurements can read."""
        shapes = self.shapes
        ends = accumulate(map(math.prod, shapes.values()))
        return {
            name: flat[end - math.prod(shape) : end].reshape(*shape)
            for (name, shape), end in zip(shapes.items(), ends, strict=True)
        }

    def standardise(self, features: Features) -> Inputs:
        modes = torch.tensor(features.modes).float() / torch.from_numpy(self.mode_spread)
        steps = torch.unflatten(modes, 1, (-1, SAMPLES_PER_STEP)).flatten(2)
        return Inputs(steps, torch.from_numpy(self.standardise_statistics(features)))

    def standardise_statistics(self, features: Features) -> Floats:
        return np.asarray(np.clip((features.statistics - self.mean) / self.spread, -_CLIP, _CLIP))

    def forward(self, weights: Tensor, inputs: Inputs) -> Tensor:
        """Return unit embeddings, (n, 256), that gradients can flow through."""
        return normalize(self.outputs(weights, inputs), dim=1)

    def outputs(self, weights: Tensor, inputs: Inputs, recurrence: Recurrence = recur) -> Tensor:
        """Return the embeddings before they are normalised: the sum of both branches."""
        named = self.parameters(weights)
        total = named["bias"]
        if self.settings.branches != "lstm":
            hidden = linear(inputs.statistics, named["hidden.weight"], named["hidden.bias"])
            total = total + linear(hidden.relu(), named["statistics.weight"])
        if self.settings.branches != "statistics":
            states = inputs.modes
            for depth in range(LSTM_LAYERS):
                _, states = lstm_layer(named, depth, states, recurrence)
            total = total + linear(states.mean(dim=1), named["modes.weight"])
        return total

    def embed(self, weights: Floats, features: Features, *, recorded: float = 1) -> Floats:
        """Return the unit embeddings of windows, (n, 256). `recorded` scales that view."""
        flat, embeddings = torch.tensor(weights), []
        for start in range(0, len(features), _BATCH):
            inputs = self.standardise(features[start : start + _BATCH])
            inputs.statistics[:, : self.recorded_width] *= recorded
            embeddings.append(self.forward(flat, inputs))
        return torch.cat(embeddings).numpy()


def lstm_names(layer: int) -> list[str]:
    """Return the names of one layer's parameters, as `nn.LSTM` orders them."""
    return [f"lstm.{part}_l{layer}" for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]


def lstm_layer(
    named: dict[str, Tensor], depth: int, x: Tensor, recurrence: Recurrence = recur
) -> tuple[Tensor, Tensor]:
    """Return the input's part in the gates, (n, steps, 4 × units), and the states."""
    from_input, from_state, *biases = (named[name] for name in lstm_names(depth))
    gates = linear(x, from_input, biases[0] + biases[1])
    return gates, recurrence(gates, from_state)
