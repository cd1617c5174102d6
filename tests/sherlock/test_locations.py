import numpy as np
import pytest

from fedauth.errors import InputError
from fedauth.sherlock.locations import anonymise, cyclic_time, read_locations
from tests.sherlock.made_up import write

HEADER = "UserId,UUID,Latitude,Longitude,Altitude"
HOUR = 3_600_000


def test_the_papers_example_of_cyclic_time():
    assert cyclic_time(np.array([23.65]), 24)[0] == pytest.approx([0.9958, -0.0915], abs=1e-4)


def test_places_and_times_become_cluster_numbers(tmp_path):
    home, work = (10.0, 180.0, 5), (10.2, 179.9, "NULL")
    days = [(0, home), (12, work), (18, home), (24, (10.0, -180.0, 5)), (36, work), (42, home)]
    rows = [("ann", hour * HOUR, *place) for hour, place in days]
    rows += [("ann", 50 * HOUR, "NULL", "NULL", "NULL"), ("bob", 0, *work)]
    found = anonymise(read_locations(write(tmp_path / "T1.csv", HEADER, rows)))

    def pattern(column):
        numbers = found[column].to_list()[:6]
        return [numbers.index(number) for number in numbers]

    assert pattern("place_5") == [0, 1, 0, 0, 1, 0]
    assert pattern("place_day_5") == [0, 1, 2, 0, 1, 2]
    assert pattern("place_week_25") == [0, 1, 2, 3, 4, 5]
    assert found.row(6) == ("ann", 50 * HOUR, *[None] * 12)
    assert found.row(7) == ("bob", 0, *[0] * 12)


def test_a_position_must_be_in_degrees(tmp_path):
    with pytest.raises(InputError, match="line 2: not a position on Earth"):
        read_locations(write(tmp_path / "T1.csv", HEADER, [("ann", 0, 312_000_000, 3, 0)]))
