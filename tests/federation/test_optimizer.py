import numpy as np
import torch

from fedauth.federation.optimizer import OptimizerSettings, server_step


def test_adam_agrees_with_torch():
    aggregates = np.random.default_rng(0).standard_normal((5, 4))
    theirs = torch.zeros(4, dtype=torch.float64, requires_grad=True)
    adam = torch.optim.Adam([theirs], 0.005, betas=(0.8, 0.99))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, 5, 0.0005)
    ours, state = np.zeros(4), {}
    for number, aggregate in enumerate(aggregates):
        state = server_step(aggregate, state, OptimizerSettings(), progress=number / 5)
        ours += state["step"]
        theirs.grad = torch.tensor(-aggregate)
        adam.step()
        schedule.step()
    np.testing.assert_allclose(ours, theirs.detach(), rtol=1e-6)
