import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

from fedauth.app.audit import audit
from fedauth.errors import InputError
from fedauth.federation.defenses import ProofOfQuality
from fedauth.simulation.run import simulate
from fedauth.storage import MODEL_FILE
from tests.simulation.small import digits, small

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Recurrent(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.lstm = nn.LSTM(8, 16, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.1), nn.Flatten(), nn.Linear(8 * 16, classes))

    def forward(self, x):
        return self.head(self.lstm(x.reshape(-1, 8, 8))[0])


@pytest.mark.parametrize(("engine", "cause"), [("local", "finds no GPU"), ("ray", "local engine")])
def test_a_gpu_that_cannot_be_used_is_refused_at_once(tmp_path, monkeypatch, engine, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=cause):
        simulate(small(device="cuda", engine=engine), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_no_worker_is_forked_where_torch_can_see_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.delattr("os.fork", raising=False)
    assert simulate(digits(workers=2, rounds=1), tmp_path).updates["valid"].any()


@needs_gpu
@pytest.mark.parametrize("attack", [{}, {"attack": "sign-flip", "attackers": 0.25}])
@pytest.mark.parametrize("scenario", [small, digits])
def test_a_gpu_pays_the_same_updates(tmp_path, scratch, scenario, attack):
    cpu, gpu = (
        simulate(scenario(device=d, workers=2, **attack), tmp_path / d, scratch=scratch)
        for d in ("cpu", "cuda")
    )
    assert gpu.updates["valid"].any()
    assert cpu.updates["valid"].equals(gpu.updates["valid"])
    expected, found = (load_file(tmp_path / d / MODEL_FILE) for d in ("cpu", "cuda"))
    for name, array in expected.items():
        assert np.linalg.norm(found[name] - array) < 0.01 * np.linalg.norm(array)
    audit(tmp_path / "cuda", ProofOfQuality())


@needs_gpu
@pytest.mark.parametrize("kind", ["cnn", f"{__file__}:Recurrent"])
def test_a_gpu_repeats_itself_whatever_the_number_of_workers(tmp_path, kind):
    first, second = (
        simulate(digits(device="cuda", workers=n, **{"model.kind": kind}), tmp_path / str(n))
        for n in (1, 3)
    )
    assert first.updates["valid"].mean() > 0.8
    assert first.summary["model_sha256"] == second.summary["model_sha256"]


@needs_gpu
def test_updates_are_not_kept_for_an_audit_that_could_not_repeat_the_gate(tmp_path):
    with pytest.raises(InputError, match="repeats the gate on the cpu"):
        simulate(digits(device="cuda", keep_updates=True), tmp_path / "run")
    assert not (tmp_path / "run").exists()
