import numpy as np

from fedauth.deployment import calls


def test_shares_go_to_a_trustee_in_order_and_a_few_at_a_time(monkeypatch):
    sent, read = [], []
    monkeypatch.setattr(calls, "_CHUNK", 160)
    monkeypatch.setattr(
        calls.RemoteTrustee, "_send", lambda _, made: sent.append((made, len(read)))
    )
    trustee = calls.RemoteTrustee("second", None, lambda: 1, 1)
    trustee.measure([lambda n=n: read.append(n) or np.full(10, n, np.uint64) for n in range(5)])
    found = [([share[0] for share in shares], count) for [(_, shares)], count in sent]
    assert found == [([0, 1], 2), ([2, 3], 4), ([4], 5)]
