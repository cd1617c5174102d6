from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedauth.sharing.fixed import encode
from fedauth.sharing.groups import PATIENCE, Groups
from fedauth.sharing.ring import subkey
from fedauth.sharing.shares import expand, split
from fedauth.sharing.sums import add, decode, epsilon, masked, noise


def sums_of(rounds, size=4):
    """Return each round's summed updates, given who is paid in it. Capitals are refused."""
    groups, summed = Groups(), []
    for number, present in enumerate(rounds):
        valid = {name.lower(): name == name.lower() for name in present}
        released, groups = groups.after(number, valid, size)
        summed.append(released)
    return summed


def attend(rounds):
    return [[*each] for each in sums_of(rounds)]


@pytest.mark.parametrize("count", [4, 5, 7, 8, 13])
def test_when_everyone_is_present_nothing_waits(count):
    everyone = sorted(map(str, range(count)))
    assert attend([everyone] * 3) == [everyone] * 3


def test_a_group_waits_for_its_last_member_and_a_newcomer_for_three_more():
    assert attend(["abcd", "abc", "de", "fgh", "e"]) == [[*"abcd"], [], [*"abcd"], [], [*"efgh"]]


def test_the_model_waits_until_half_of_those_who_wait_are_in_complete_groups():
    rounds = ["abcd", "efgh", "ijkl", "abcdefgijk", "h", "l", "ijk"]
    assert sums_of(rounds)[3:] == [
        {},
        dict.fromkeys("abcdefg", 3) | {"h": 4},
        {},  # what i, j and k had sent was trained on the last model
        dict.fromkeys("ijk", 6) | {"l": 5},
    ]


def test_a_member_who_has_left_blocks_the_others_only_for_a_while():
    summed = attend(["abcd", "efgh", *["abcefgh"] * (PATIENCE + 2)])
    assert summed[-3:] == [[*"efgh"], [*"abcefgh"], [*"abcefgh"]]


def test_a_member_who_is_refused_twice_is_left_out_until_it_is_paid_again():
    assert attend(["abcde", "Abcde", "Abcde", "abcde"]) == [[*"abcde"], [], [*"bcde"], [*"bcde"]]


@given(st.lists(st.sets(st.sampled_from("abcdefghijkl")), max_size=PATIENCE))
def test_no_sums_tell_a_device_from_three_others(rounds):
    summed = attend(rounds)
    patterns = Counter(tuple(name in each for each in summed) for name in {*sum(summed, [])})  # noqa: RUF017
    assert min(patterns.values(), default=4) >= 4


@given(st.lists(st.sets(st.sampled_from("abcdefghijklABC")), max_size=40))
def test_all_of_a_sum_was_trained_on_one_model(rounds):
    last_step = -1
    for number, released in enumerate(sums_of(rounds)):
        assert all(last_step < trained <= number for trained in released.values())
        last_step = number if released else last_step


def test_the_released_sum_needs_both_trustees():
    vectors = np.array([[0.3, 0.1], [0, -0.25]])
    shares = [split(encode(vector), subkey(b"", repr(vector))) for vector in vectors]

    def total(*which):
        return add((sum(expand(own[i], 2) for i in which) for own in shares), 2)

    halves = [masked(total(1), bytes(32), first=first) for first in (True, False)]
    assert decode(total(2, 0) + sum(halves)) == pytest.approx([0.3, -0.15], abs=1e-4)
    assert all(np.abs(decode(total(2, 0) + half)).min() > 1e6 for half in halves)


def test_noise_has_the_agreed_spread():
    found = decode(noise(100_000, 0.7, bytes(32)))
    assert (found.mean(), found.std()) == pytest.approx((0, 0.7), abs=0.01)
    assert np.mean(np.abs(found) > 1.96 * 0.7) == pytest.approx(0.05, abs=0.003)


def test_epsilon_is_the_gaussian_mechanisms():
    # Gaussian privacy with μ = 1 has δ(1) = Φ(−1/2) − e Φ(−3/2) = 0.12693.
    assert epsilon(10, 100, 0.12693) == pytest.approx(1, abs=1e-3)
    assert epsilon(0, 1, 1e-5) == float("inf")
    assert 500_000 < epsilon(0.01, 100, 1e-5) < 505_000
