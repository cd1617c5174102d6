import numpy as np
import pytest

from fedauth.federation import spool as module
from fedauth.federation.spool import open_spool


@pytest.mark.parametrize("in_memory", [100, 10**6])
def test_weights_of_any_layout_come_back_and_leave_no_file(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(module, "IN_MEMORY", in_memory)
    sent = {
        "ben": {"w": np.arange(60, dtype="f4").reshape(6, 10).T, "count": np.array(3)},
        "ann": {"empty": np.empty((0, 2)), "mask": np.array([True, False])},
    }
    with open_spool(tmp_path) as spool:
        spool["ben"] = {"w": np.ones(5)}
        for sender, weights in sent.items():
            spool[sender] = weights
        assert list(spool) == ["ann", "ben"]
        for sender, weights in sent.items():
            for name, array in weights.items():
                np.testing.assert_array_equal(spool[sender][name], array, strict=True)
        assert not list(tmp_path.iterdir())
