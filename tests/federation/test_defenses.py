import numpy as np
import pytest
from flwr.app import Array, ArrayRecord, Message, MetricRecord, RecordDict
from flwr.serverapp import strategy as flower
from scipy.optimize import minimize

from fedauth import plugins
from fedauth.errors import NotApplicableError
from fedauth.federation.defenses import DEFENSES, Defense, Round
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.validation import Check, Exam, Inspection

RANDOM = np.random.default_rng(0).standard_normal((11, 6)) * np.arange(1, 12)[:, None]


class FirstCoordinate(Exam):
    """An update's MAE is its first coordinate, which must be at most 0."""

    def __init__(self, references):
        self.references = np.array(references, float)

    def mae(self, update, sender):
        return update[0]

    def inspect(self, update, sender, trust):
        return Inspection([Check("no work", update[0], 0)], update)


def outcome(spelling, updates, *, references=(), state=None, trust=None):
    updates = np.array(updates, float)
    round = Round(
        number=1,
        parent=np.zeros(updates.shape[1]),
        senders=[f"device {n}" for n in range(len(updates))],
        update_of=lambda sender: updates[int(sender.split()[1])],
        trust=trust or [1] * len(updates),
        exam=FirstCoordinate(references),
        state=state or {},
        rng=np.random.default_rng(0),
    )
    return plugins.load(spelling, DEFENSES, Defense).aggregate(round)


def paid(found):
    return [bool(verdict.valid) for verdict in found.verdicts]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("none", flower.FedAvg()),
        ("median", flower.FedMedian()),
        ("trimmed-mean(tolerate=0.2)", flower.FedTrimmedAvg(beta=0.2)),
        ("krum(tolerate=0.27)", flower.Krum(num_malicious_nodes=3)),
        (
            "multi-krum(tolerate=0.27)",
            flower.MultiKrum(num_malicious_nodes=3, num_nodes_to_select=8),
        ),
    ],
)
def test_rules_agree_with_flower(ours, theirs):
    LocalGrid(None, 0)  # lets messages be made
    contents = [
        RecordDict({"a": ArrayRecord({"w": Array(u)}), "m": MetricRecord({"num-examples": 1})})
        for u in RANDOM
    ]
    replies = [Message(c, reply_to=Message(RecordDict(), 2, "train")) for c in contents]
    expected = theirs.aggregate_train(1, replies)[0]["w"].numpy()
    np.testing.assert_allclose(outcome(ours, RANDOM).aggregate, expected)


def test_bulyan_by_hand():
    # Krum takes 3, 1, 4, 0 and 7 in turn. Of those, 3, 4 and 1 are closest to the median.
    found = outcome("bulyan", [[0], [1], [3], [4], [7], [20], [100]])
    assert paid(found) == [True] * 5 + [False] * 2
    assert found.aggregate == pytest.approx([8 / 3])


def test_the_geometric_median_minimises_the_summed_distance():
    best = minimize(lambda x: np.linalg.norm(RANDOM - x, axis=1).sum(), np.zeros(6)).x
    np.testing.assert_allclose(outcome("geometric-median", RANDOM).aggregate, best, atol=1e-3)


def test_centered_clipping_starts_from_its_last_aggregate():
    first = outcome("centered-clipping(radius=1)", [[1, 0], [0, 10]], references=[[0, 2]])
    assert first.aggregate == pytest.approx([0.5, 1])
    second = outcome(
        "centered-clipping(radius=1)", [[0.5, 9]], references=[[0, 2]], state=first.state
    )
    assert second.aggregate == pytest.approx([0.5, 3])


def test_fltrust_by_hand():
    found = outcome("fltrust", [[5, 0], [3, 4], [-1, 0]], references=[[2, 0]])
    assert paid(found) == [True, True, False]
    assert found.aggregate == pytest.approx(2 * np.array([1 + 0.6 * 0.6, 0.6 * 0.8]) / 1.6)


def test_foolsgold_drops_sybils_and_remembers_them():
    first = outcome("foolsgold", [[1, 0, 0], [0, 9, 0], [0, 8, 0]])
    assert (paid(first), first.aggregate.tolist()) == ([True, False, False], [1, 0, 0])
    apart_now = [[1, 0, 0], [0, 0, 1], [0, 0, -1]]
    assert paid(outcome("foolsgold", apart_now, state=first.state)) == [True, False, False]
    assert paid(outcome("foolsgold", apart_now)) == [True, True, True]


def test_dnc_drops_the_ends_of_the_main_axis():
    found = outcome("dnc(tolerate=0.4)", [[0, 1], [0, -1], [0, 0], [9, 0], [-9, 0]])
    assert paid(found) == [True, True, True, False, False]


def test_the_papers_rule_is_a_fixed_threshold():
    found = outcome("paper", [[0.04, 1], [0.06, 5], [0.02, 3]])
    assert paid(found) == [True, False, True]
    assert found.aggregate == pytest.approx([0.03, 2])


def test_the_gate_refuses_clips_and_averages():
    found = outcome("poq", [[-1, 0], [1, 0], [0, 10]], references=[[0, 1]])
    assert [verdict.reason for verdict in found.verdicts] == ["valid", "no work", "valid"]
    assert found.aggregate == pytest.approx([-0.5, 1])


def test_of_copies_only_the_most_trusted_is_paid():
    copies = [[-1, 1], [-1, 1.01], [-2, 2], [-1, -1]]
    found = outcome("poq", copies, references=[[0, 9]], trust=[0.5, 0.9, 0.5, 0.1])
    assert [verdict.reason for verdict in found.verdicts] == ["copy", "valid", "copy", "valid"]


def test_a_rival_can_clip_with_the_requesters_data():
    found = outcome("median(clip=2)", [[0, 1], [0, 50], [0, 90]], references=[[1, 0]])
    assert found.aggregate == pytest.approx([0, 2])


@pytest.mark.parametrize("spelling", ["krum(tolerate=0.7)", "bulyan(tolerate=0.3)", "fltrust"])
def test_a_failed_precondition_is_not_applicable(spelling):
    with pytest.raises(NotApplicableError):
        outcome(spelling, RANDOM)


@pytest.mark.parametrize("name", DEFENSES)
def test_identical_or_zero_updates_give_a_finite_aggregate(name):
    for updates in np.zeros((7, 3)), np.ones((7, 3)):
        assert np.isfinite(outcome(name, updates, references=[[1, 0, 0]]).aggregate).all()


def test_copies_are_found_across_blocks_of_a_large_round():
    updates = np.c_[-np.ones(1_100), np.random.default_rng(0).standard_normal((1_100, 50))]
    updates[[600, 1_099]] = updates[[5, 700]]
    found = outcome("poq", updates, trust=np.linspace(1, 0, 1_100).tolist())
    assert [i for i, verdict in enumerate(found.verdicts) if not verdict.valid] == [600, 1_099]
