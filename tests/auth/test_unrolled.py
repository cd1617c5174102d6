import pytest
import torch
from torch import nn

from fedauth.auth.encoder import LSTM_LAYERS, LSTM_UNITS, lstm_layer
from fedauth.auth.recurrence import recur
from fedauth.auth.unrolled import unrolled


def lstm(named, x, recurrence=unrolled):
    for depth in range(LSTM_LAYERS):
        _, x = lstm_layer(named, depth, x, recurrence)
    return x


def test_the_batched_lstm_is_each_devices_own_nn_lstm():
    torch.manual_seed(0)
    modules = [nn.LSTM(7, LSTM_UNITS, LSTM_LAYERS, batch_first=True) for _ in range(3)]
    stacked, _ = torch.func.stack_module_state(modules)
    x = torch.randn(3, 4, 15, 7)
    states = torch.vmap(lstm)({f"lstm.{name}": part for name, part in stacked.items()}, x)
    states.square().sum().backward()
    for device, module in enumerate(modules):
        expected, _ = module(x[device])
        expected.square().sum().backward()
        torch.testing.assert_close(states[device], expected)
        for name, part in module.named_parameters():
            torch.testing.assert_close(stacked[name].grad[device], part.grad)


@pytest.mark.parametrize("size", [1, 30])
def test_the_compiled_lstm_is_nn_lstm_even_where_its_gates_saturate(size):
    torch.manual_seed(0)
    module, x = nn.LSTM(7, LSTM_UNITS, LSTM_LAYERS, batch_first=True), size * torch.randn(4, 15, 7)
    named = {f"lstm.{name}": part for name, part in module.named_parameters()}
    found = [lstm(named, x, recur), module(x)[0]]
    torch.testing.assert_close(*found)
    gradients = [torch.autograd.grad(each.square().sum(), [*named.values()]) for each in found]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_the_compiled_lstm_does_not_hide_a_model_that_has_diverged():
    gates = torch.full((1, 2, 4 * LSTM_UNITS), torch.nan)
    assert recur(gates, torch.zeros(4 * LSTM_UNITS, LSTM_UNITS)).isnan().all()
