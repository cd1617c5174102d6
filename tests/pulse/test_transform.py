import numpy as np
import pytest

from fedauth.pulse.transform import Key, choose_salt, matching_distance

SECRET = bytes(32)


def test_even_the_key_cannot_tell_apart_features_that_differ_in_the_lost_third():
    key = Key.derive(SECRET, b"salt")
    transform = key.protect(np.eye(30))
    lost = np.linalg.svd(transform).U[:, 20:].T
    assert transform.shape == (30, 20)
    assert key.protect(1 + lost) == pytest.approx(key.protect(np.ones((10, 30))))


def test_keys_of_one_store_align_and_keys_of_two_stores_do_not(features):
    def aligned(secret, salt):
        key = Key.derive(secret, salt)
        return key.align(key.protect(features("ada")))[0]

    assert aligned(SECRET, b"one") == pytest.approx(aligned(SECRET, b"two"))
    assert abs(np.corrcoef(aligned(SECRET, b"one"), aligned(b"other", b"one"))[0, 1]) < 0.3


def test_the_matching_distance_ignores_order_and_scale():
    spike = np.array([0.0, 0, 0, 4])
    assert matching_distance(spike, 3 * spike[::-1]) == pytest.approx(0)
    # Standardised, they are (-1, -1, -1, 3) / √3 and (-3, 1, 1, 1) / √3.
    assert matching_distance(spike, -spike) == pytest.approx(8 / np.sqrt(3))


def test_the_chosen_key_is_uncorrelated_with_the_retired_one_and_further_than_most(features):
    def template(salt):
        return Key.derive(SECRET, salt).protect(features("ada"))[0]

    old = template(b"old")
    new = template(choose_salt(SECRET, features("ada"), [b"old"], np.random.default_rng(0)))
    by_chance = [matching_distance(template(bytes([n])), old) for n in range(20)]
    assert abs(np.corrcoef(old, new)[0, 1]) < 0.03
    assert matching_distance(new, old) > np.median(by_chance)
