from operator import call

import numpy as np

from fedauth.federation.spool import Spool
from fedauth.workers import open_workers


def test_weights_of_any_layout_come_back_and_leave_no_file(tmp_path):
    sent = {
        "ben": {"w": np.arange(60, dtype="f4").reshape(6, 10).T, "count": np.array(3)},
        "ann": {"empty": np.empty((0, 2)), "mask": np.array([True, False])},
    }
    spool = Spool(tmp_path)
    spool["cy"] = {"w": np.ones(500)}
    spool.clear()
    spool["ben"] = {"w": np.ones(5)}
    for sender, weights in sent.items():
        spool[sender] = weights
    assert list(spool) == ["ann", "ben"]
    for sender, weights in sent.items():
        for name, array in weights.items():
            np.testing.assert_array_equal(spool[sender][name], array, strict=True)
    assert not list(tmp_path.iterdir())


def test_workers_that_started_earlier_read_the_latest_weights(tmp_path):
    with open_workers(2) as workers:
        spool = Spool(tmp_path)
        for number in range(2):
            spool.clear()
            for sender in range(5):
                spool[str(sender)] = {"w": np.full(3, 10 * number + sender)}
            found = workers.map(call, map(spool.reader, spool))
            assert [each["w"].tolist() for each in found] == [
                [10 * number + n] * 3 for n in range(5)
            ]
