import numpy as np
import pytest

from fedauth.experiments.analysis import analyses
from fedauth.experiments.charts import charts
from fedauth.experiments.glossary import design, terms
from fedauth.experiments.stored import read_experiment
from fedauth.experiments.style import Style
from fedauth.experiments.tables import tables
from fedauth.storage import Format


@pytest.fixture
def analysis(tmp_path):
    """Made-up cells. Owner b attacks wherever anyone does, and has a far higher EER than a."""
    made_up = {
        (0, "noise", "none"): [{"a": 0.01, "b": 0.31}, {"a": 0.02, "b": 0.32}],
        (0.5, "noise", "none"): [{"a": 0.05}, {"a": 0.08}],
        (0.5, "ipm", "none"): [{"a": 0.2}, {"a": 0.3}],
        (0.5, "noise", "poq"): [{"a": 0.03}, {"a": 0.04}],
        (0.5, "ipm", "poq"): [{"a": 0.02}, {"a": 0.04}],
        (0.5, "none", "oracle"): [{"a": 0.02}, {"a": 0.04}],
    }
    cells = []
    for (attackers, attack, defense), by_seed in made_up.items():
        for seed, owners in enumerate(by_seed):
            summary = {
                "eer": np.mean([*owners.values()]),
                "eer_encoder": 0.5 if (attack, defense) == ("noise", "none") else 0.1,
                "devices": 2,
                "attackers": 2 - len(owners),
            }
            result = {"status": "done", "summary": summary, "owners": owners}
            Format("cell", 1).write_json(tmp_path / f"cells/{len(cells)}.json", result)
            labels = {"attackers": attackers, "attack": attack, "defense": defense, "seed": seed}
            cells.append({"key": str(len(cells)), "labels": labels})
    cells.append({"key": "absent", "labels": labels | {"attack": "ipm", "defense": "krum"}})
    Format("experiment", 1).write_json(tmp_path / "experiment.json", {"name": "x", "cells": cells})
    [found] = analyses(read_experiment(tmp_path).cells)
    return found


def test_the_loss_is_paired_with_the_oracle_of_the_same_seed(analysis):
    [row] = analysis.table.filter(attackers=0.5, attack="noise", defense="none").to_dicts()
    assert (row["eer"], row["loss_eer"]) == pytest.approx((0.065, 0.035))
    assert row["loss_interval"] == pytest.approx(12.706 * 0.005, rel=1e-3)


def test_worst_cases_rank_the_defenses(analysis):
    worst = analysis.worst_cases
    assert worst.select("defense", "attack").rows() == [("poq", "noise"), ("none", "ipm")]
    assert worst["loss_eer"].to_list() == pytest.approx([0.005, 0.22])
    assert worst["loss_eer_encoder"].to_list() == pytest.approx([0, 0.4])


def test_a_curve_follows_the_same_owners(analysis):
    assert analysis.curves["eer"].to_list() == pytest.approx([0.015, 0.065])
    assert analysis.curves.select("attacker_count", "owners").rows() == [(0, 1), (1, 1)]


def test_a_cell_that_has_not_run_is_shown_as_such(analysis):
    assert "| krum | 0 | not run |" in tables(analysis, Style())[0].markdown()
    assert [chart.title for own in charts(analysis, Style()).values() for chart in own] == [
        "Equal error rate: noise, synthetic",
        "Equal error rate of the encoder alone: noise, synthetic",
        "Equal error rate: synthetic, 50% attackers",
        "Equal error rate of the encoder alone: synthetic, 50% attackers",
        "Spread over seeds on synthetic",
    ]


def test_a_report_says_what_was_varied_and_explains_only_the_terms_that_it_uses(analysis):
    style = Style(labels={"none": "FedAvg"})
    assert dict(design(analysis, style).rows)["defense"] == "FedAvg, poq, oracle, krum"
    assert [*dict(terms(analysis, style).rows)] == [
        *("equal error rate", "equal error rate of the encoder alone"),
        *("poq", "FedAvg", "oracle", "loss to oracle"),
    ]
