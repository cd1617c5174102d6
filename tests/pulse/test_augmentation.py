import numpy as np
import pytest

from fedauth.pulse.augmentation import enrolment_rows, relations, scale_related, shift_all

# The second feature falls as the first rises; the third has nothing to do with either.
FEATURES = np.array([[1, 8, 5], [2, 6, 7], [3, 4, 7], [4, 2, 5]], dtype=float)


def test_the_graph_holds_the_slopes_between_related_features():
    assert relations(FEATURES) == pytest.approx(np.array([[1, -2, 0], [-0.5, 1, 0], [0, 0, 1]]))


def test_scaling_keeps_the_relations():
    scaled = scale_related(FEATURES, np.random.default_rng(0))
    assert (scaled != FEATURES).any(axis=1).all()
    assert scaled[:, 1] == pytest.approx(10 - 2 * scaled[:, 0])


def test_shifting_moves_a_whole_row_by_at_most_five_percent():
    shifts = shift_all(FEATURES, np.random.default_rng(0)) - FEATURES
    assert np.ptp(shifts, axis=1) == pytest.approx(0)
    assert (np.abs(shifts[:, 0]) <= [0.4, 0.35, 0.35, 0.25]).all()
    assert shifts.all()


def test_a_long_enrolment_is_thinned_from_end_to_end_before_it_is_copied():
    features = np.arange(2000.0).reshape(-1, 2)
    rows = enrolment_rows(features, 2, np.random.default_rng(0))
    assert rows.shape == (900, 2)
    assert np.array_equal(rows[[0, 299]], features[[0, -1]])
