"""The sum of a batch's gradients, with each window's own gradient clipped first.

Every layer is linear in its weights, so a window's gradient there is Σₜ δₜxₜᵀ, for the layer's
inputs x and the gradients δ at its outputs. Its squared norm is Σₛₜ (δₛ·δₜ)(xₛ·xₜ), and no
window's gradient need ever be built.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from fedauth.auth.encoder import LSTM_LAYERS, Encoder, Inputs, lstm_layer, lstm_names
from fedauth.auth.recurrence import recur
from fedauth.auth.unrolled import unrolled


@dataclass(frozen=True)
class _Layer:
    """A layer's output, (n, steps, width), and the input that each of its parameters met."""

    output: Tensor
    inputs: dict[str, Tensor]


def clipped_sum(
    encoder: Encoder, weights: Tensor, inputs: Inputs, loss: Callable[[Tensor], Tensor], clip: float
) -> Tensor:
    """Return a flat gradient. `loss` takes the encoder's outputs, and adds up a term for each."""
    layers = _forward(encoder, encoder.parameters(weights), inputs)
    outputs = [layer.output for layer in layers]
    deltas = torch.autograd.grad(loss(outputs[-1][:, 0]), outputs)
    pairs = {
        name: (delta, x.detach())
        for layer, delta in zip(layers, deltas, strict=True)
        for name, x in layer.inputs.items()
    }
    squares = [((delta @ delta.mT) * (x @ x.mT)).sum(dim=(1, 2)) for delta, x in pairs.values()]
    shrink = clip / torch.stack(squares).sum(dim=0).clamp(min=clip**2).sqrt()[:, None, None]
    ordered = (pairs[name] for name in encoder.shapes)
    return torch.cat([((shrink * d).flatten(0, 1).T @ x.flatten(0, 1)).ravel() for d, x in ordered])


def _forward(encoder: Encoder, named: dict[str, Tensor], inputs: Inputs) -> list[_Layer]:
    """The encoder's forward pass, layer by layer. A bias is a weight on the input 1."""
    ones = inputs.modes.new_ones(len(inputs), 1, 1)
    layers, branches = [], {}
    if encoder.settings.branches != "lstm":
        x = inputs.statistics[:, None]
        hidden = linear(x, named["hidden.weight"], named["hidden.bias"])
        layers.append(_Layer(hidden, {"hidden.weight": x, "hidden.bias": ones}))
        branches["statistics.weight"] = hidden.relu()
    if encoder.settings.branches != "statistics":
        x = inputs.modes
        for depth in range(LSTM_LAYERS):
            gates, states = lstm_layer(named, depth, x, recur if x.is_cpu else unrolled)
            met = x, pad(states, (0, 0, 1, -1)), *[ones.expand(*x.shape[:2], 1)] * 2
            layers.append(_Layer(gates, dict(zip(lstm_names(depth), met, strict=True))))
            x = states
        branches["modes.weight"] = x.mean(dim=1, keepdim=True)
    embedding = sum((linear(x, named[name]) for name, x in branches.items()), named["bias"])
    return [*layers, _Layer(embedding, branches | {"bias": ones})]
