from collections import Counter

import numpy as np

from fedauth.federation.selection import select


def test_everyone_is_selected_while_there_are_seats():
    assert select({"b": 0, "a": 1}, 2, np.random.default_rng(0)) == ["a", "b"]


def test_trust_sets_the_odds_but_nobody_is_shut_out():
    trust, rng = {"trusted": 1, "newcomer": 0.5, "cheat": 0}, np.random.default_rng(0)
    turns = Counter(select(trust, 1, rng)[0] for _ in range(2600))
    np.testing.assert_allclose([turns[name] for name in trust], [2000, 500, 100], rtol=0.2)
