"""The part of an LSTM layer that goes step by step, compiled, with its gradient.

Everything else in a layer is one large matrix product. PyTorch's own LSTM takes twice as long at
this size, and hides the gradient at the gates, which clipping needs.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from fedauth.arrays import Floats

UNITS = 32  # a constant, so that the loops are unrolled
_ADMIT, _KEEP, _CANDIDATE, _EMIT, _GATES = range(0, 5 * UNITS, UNITS)  # as `nn.LSTM` orders them
_ONE, _HALF, _SATURATED = np.float32(1), np.float32(0.5), np.float32(4.5)
_ODD, _EVEN = np.array([[135135, 17325, 378, 1], [135135, 62370, 3150, 28]], np.float32)
_compiled = numba.njit(
    cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy"
)


def recur(gates: Tensor, from_state: Tensor) -> Tensor:
    """(n, steps, 4 × units) -> (n, steps, units): from the input's part in the gates to states."""
    return _Recurrence.apply(gates, from_state)  # type: ignore[no-any-return]


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gates: Tensor, from_state: Tensor) -> Tensor:
        weights = from_state.numpy(force=True).T.copy()
        active, cells, states = _forward(gates.contiguous().numpy(force=True), weights)
        ctx.kept = active, cells, states, weights
        return torch.from_numpy(states)[:, 1:]

    @staticmethod
    def backward(ctx: Any, at_states: Tensor) -> tuple[Tensor, Tensor]:
        active, cells, states, weights = ctx.kept
        found = torch.from_numpy(_backward(at_states.contiguous().numpy(), active, cells, weights))
        return found, found.flatten(0, 1).T @ torch.from_numpy(states)[:, :-1].flatten(0, 1)


@_compiled
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction at x / 2, then doubled. Unlike the library's, it vectorises."""
    y = x * _HALF
    y = _SATURATED if y > _SATURATED else -_SATURATED if y < -_SATURATED else y
    z = y * y
    p = y * (_ODD[0] + z * (_ODD[1] + z * (_ODD[2] + z)))
    q = _EVEN[0] + z * (_EVEN[1] + z * (_EVEN[2] + z * _EVEN[3]))
    return (p + p) * q / (p * p + q * q)  # type: ignore[no-any-return]


@_compiled
def _forward(gates: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the gates' activations, and the cells and states from before the first step on."""
    count, steps, _ = gates.shape
    active, sums = np.empty_like(gates), np.empty(_GATES, gates.dtype)
    cells = np.zeros((count, steps + 1, UNITS), gates.dtype)
    states = np.zeros_like(cells)
    for n in range(count):
        for t in range(steps):
            for g in range(_GATES):
                total = gates[n, t, g]
                for u in range(UNITS):
                    total += states[n, t, u] * weights[u, g]
                sums[g] = total
            for g in range(_GATES):
                scale = _ONE if _CANDIDATE <= g < _EMIT else _HALF  # a sigmoid is a shifted tanh
                active[n, t, g] = _tanh(sums[g] * scale) * scale + (_ONE - scale)
            for u in range(UNITS):
                admitted = active[n, t, _ADMIT + u] * active[n, t, _CANDIDATE + u]
                cells[n, t + 1, u] = active[n, t, _KEEP + u] * cells[n, t, u] + admitted
            for u in range(UNITS):
                states[n, t + 1, u] = active[n, t, _EMIT + u] * _tanh(cells[n, t + 1, u])
    return active, cells, states


@_compiled
def _backward(at_states: Floats, active: Floats, cells: Floats, weights: Floats) -> Floats:
    """Return the gradient at the gates."""
    count, steps, _ = active.shape
    found, at_gates = np.empty_like(active), np.empty(_GATES, active.dtype)
    at_state, at_cell = np.empty(UNITS, active.dtype), np.empty(UNITS, active.dtype)
    for n in range(count):
        at_state[:], at_cell[:] = 0, 0
        for t in range(steps - 1, -1, -1):
            for u in range(UNITS):
                admit, keep = active[n, t, _ADMIT + u], active[n, t, _KEEP + u]
                candidate, emit = active[n, t, _CANDIDATE + u], active[n, t, _EMIT + u]
                shown, state = _tanh(cells[n, t + 1, u]), at_state[u] + at_states[n, t, u]
                cell = at_cell[u] + state * emit * (_ONE - shown * shown)
                at_gates[_ADMIT + u] = cell * candidate * admit * (_ONE - admit)
                at_gates[_KEEP + u] = cell * cells[n, t, u] * keep * (_ONE - keep)
                at_gates[_CANDIDATE + u] = cell * admit * (_ONE - candidate * candidate)
                at_gates[_EMIT + u] = state * shown * emit * (_ONE - emit)
                at_cell[u] = cell * keep
            for g in range(_GATES):
                found[n, t, g] = at_gates[g]
            for u in range(UNITS):
                total = np.float32(0)
                for g in range(_GATES):
                    total += at_gates[g] * weights[u, g]
                at_state[u] = total
    return found
