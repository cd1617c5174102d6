"""The LSTM's steps in torch's own operations, which run on a GPU, for many devices at once."""

import torch
from torch import Tensor

from fedauth.auth.encoder import LSTM_UNITS, Encoder, Inputs


def forward_all(encoder: Encoder, weights: Tensor, inputs: Inputs) -> Tensor:
    """Return outputs, (devices, n, 256), for each device's own weights and own n windows."""
    if len(weights) == 1 and weights.is_cpu:
        return encoder.outputs(weights.squeeze(0), inputs[0])[None]

    def one(flat: Tensor, modes: Tensor, statistics: Tensor) -> Tensor:
        return encoder.outputs(flat, Inputs(modes, statistics), unrolled)

    outputs: Tensor = torch.vmap(one)(weights, inputs.modes, inputs.statistics)
    return outputs


def unrolled(gates: Tensor, from_state: Tensor) -> Tensor:
    """A `Recurrence`."""
    state = cell = gates.new_zeros(len(gates), LSTM_UNITS)
    states = []
    for step in gates.unbind(dim=1):
        admit, keep, candidate, emit = (step + state @ from_state.T).chunk(4, dim=1)
        cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
        state = emit.sigmoid() * cell.tanh()
        states.append(state)
    return torch.stack(states, dim=1)
