import torch
from torch import nn

from fedauth.auth.encoder import LSTM_LAYERS, LSTM_UNITS
from fedauth.auth.unrolled import lstm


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
