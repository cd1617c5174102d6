from collections import Counter

import numpy as np

from fedauth.federation.selection import select
from fedauth.sharing.groups import Groups


def test_everyone_is_selected_while_there_are_seats():
    assert select({"b": 0, "a": 1}, 2, np.random.default_rng(0), Groups()) == ["a", "b"]


def test_trust_sets_the_odds_but_nobody_is_shut_out():
    trust, rng = {"trusted": 1, "newcomer": 0.5, "cheat": 0}, np.random.default_rng(0)
    turns = Counter(select(trust, 1, rng, Groups())[0] for _ in range(2600))
    np.testing.assert_allclose([turns[name] for name in trust], [2000, 500, 100], rtol=0.2)


def test_seats_go_to_whole_groups_and_first_to_members_who_are_awaited():
    trust, members = dict.fromkeys("abcdefghijkl", 1), ["abcd", "efgh", "ijkl"]
    rng, begun = np.random.default_rng(0), Groups(members, {"e": 1, "f": 1})
    assert {"".join(select(trust, 4, rng, Groups(members))) for _ in range(30)} == {*members}
    assert {"".join(select(trust, 6, rng, begun)) for _ in range(30)} == {"abcdgh", "ghijkl"}
