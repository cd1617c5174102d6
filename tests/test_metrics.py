import numpy as np
import pytest
from scipy.stats import norm

from fedauth.metrics import equal_error_rate


@pytest.mark.parametrize(
    ("genuine", "impostor", "expected"),
    [
        ([3, 4], [1, 2], 0),
        ([1, 2], [3, 4], 1),
        ([2, 4, 5, 6], [0, 1, 1.5, 3], 0.25),
        ([1, 1], [1, 1, 1], 0.5),
    ],
)
def test_equal_error_rate_by_hand(genuine, impostor, expected):
    assert equal_error_rate(np.array(genuine), np.array(impostor)) == pytest.approx(expected)


def test_equal_error_rate_of_two_normal_distributions():
    scores = norm.ppf(np.linspace(0, 1, 2001)[1:-1])
    assert equal_error_rate(scores + 2, scores) == pytest.approx(norm.cdf(-1), abs=1e-3)
