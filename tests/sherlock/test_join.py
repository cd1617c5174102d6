import numpy as np
import pytest

from fedauth.data import table
from fedauth.errors import InputError, NotEnoughEvidenceError
from fedauth.sherlock.join import join
from fedauth.sherlock.ranking import information_gain, rank
from fedauth.sherlock.settings import JoinSettings
from fedauth.sherlock.tables import read_clues
from tests.sherlock.made_up import infected_phone


@pytest.fixture
def phone(tmp_path):
    log, applications, t4 = infected_phone(tmp_path)
    return read_clues(log), {"applications": applications, "t4": t4}


@pytest.mark.parametrize("block", [1_500, 1 << 20])
def test_each_clue_gets_its_own_users_nearest_sample(phone, monkeypatch, block):
    monkeypatch.setattr(table, "_FIRST_BLOCK", block)
    monkeypatch.setattr(table, "_BLOCK", block)
    joined = join(phone[0], **phone[1], settings=JoinSettings())
    assert set(joined.clues["sample_time"] - joined.clues["time"]) == {1_000}
    assert joined.features["Applications.rss"].to_list() == [100, 900] * 20
    assert joined.features["T4.ctxt"].to_list() == list(range(0, 160, 4))
    assert joined.not_numeric == ["Applications.state", "T4.Battery_technology"]


def test_a_clue_with_no_sample_near_it_is_counted_and_left_out(phone):
    clues = phone[0].with_columns(time=phone[0]["time"] + 400_000)
    joined = join(clues, **phone[1], settings=JoinSettings())
    assert (len(joined.clues), joined.unmatched) == (21, 19)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"within": 0.5}, "no Moriarty row within 0.5 s"), ({"version": 2}, "the log has 1.0")],
)
def test_nothing_to_join(phone, settings, message):
    with pytest.raises(InputError, match=message):
        join(phone[0], **phone[1], settings=JoinSettings(**settings))


def test_the_telling_feature_ranks_first(phone):
    ranked = rank(join(phone[0], **phone[1], settings=JoinSettings(version=1)))
    assert ranked.row(0) == ("Applications.rss", pytest.approx(1), pytest.approx(1), 40)
    assert ranked["information_gain"][1:].to_list() == [0, 0]


def test_one_kind_of_clue_cannot_be_ranked(phone):
    with pytest.raises(NotEnoughEvidenceError, match="all 20 joined clues are benign"):
        rank(join(phone[0].filter(action_type="benign"), **phone[1], settings=JoinSettings()))


def test_gain_sees_what_correlation_misses_even_in_huge_counters():
    values = np.arange(80.0)
    middle = (values >= 30) & (values < 50)
    assert np.corrcoef(values, middle)[0, 1] == pytest.approx(0)
    assert information_gain(values + 1e12, middle) == pytest.approx(0.8113, abs=1e-4)  # H(1/4)
