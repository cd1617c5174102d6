import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedauth.data import Recording
from fedauth.errors import InputError
from fedauth.simulation.roles import assign_roles, split_in_time
from fedauth.simulation.scenario import RoleSettings


def people(count):
    return [f"person {number}" for number in range(count)]


def sizes(roles):
    return [len(group) for group in vars(roles).values()]


@given(st.integers(6, 60), st.integers(0, 99))
def test_everyone_has_exactly_one_role(count, seed):
    roles = assign_roles(people(count), RoleSettings(), None, seed)
    assert sorted(who for group in vars(roles).values() for who in group) == sorted(people(count))


def test_the_protocols_counts():
    assert sizes(assign_roles(people(24), RoleSettings(), None, 0)) == [5, 3, 4, 12]
    assert sizes(assign_roles(people(30), RoleSettings(), 6, 0)) == [5, 3, 4, 6]


def test_roles_shrink_with_a_warning(caplog):
    assert sizes(assign_roles(people(6), RoleSettings(), None, 0)) == [2, 1, 1, 2]
    assert "the roles shrink" in caplog.text


def test_too_few_people():
    with pytest.raises(InputError, match="make 6, but the data set has 5"):
        assign_roles(people(5), RoleSettings(), None, 0)


@pytest.mark.parametrize(("visits", "later"), [(2, [1]), (3, [2]), (6, [4, 5])])
def test_the_last_visits_are_for_testing(visits, later):
    parts = split_in_time([Recording(np.zeros((9, 9)), visit) for visit in range(visits)])
    assert [[r.visit for r in part] for part in parts] == [list(range(later[0])), later]


def test_one_visit_is_split_with_a_gap():
    [earlier], [later] = split_in_time([Recording(np.arange(900.0)[:, None])])
    assert (earlier.signal[-1, 0], later.signal[0, 0], later.signal[-1, 0]) == (599, 750, 899)
