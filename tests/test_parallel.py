import itertools

import pytest

from fedauth.parallel import in_parallel


@pytest.mark.parametrize("workers", [1, 3])
def test_results_come_in_order_and_work_never_runs_far_ahead(workers):
    numbers = itertools.count()
    squares = in_parallel(lambda n: n * n, numbers, workers)
    assert [*itertools.islice(squares, 5)] == [0, 1, 4, 9, 16]
    assert next(numbers) <= 5 + 2 * workers


def test_an_error_reaches_the_reader():
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda n: 1 / n, [1, 0, 2], 2))
