import runpy

import numpy as np
import pytest
from flwr.app import Array, ArrayRecord

from fedauth.examples import FOLDER, find_example
from fedauth.experiments.grid import read_grid
from fedauth.simulation.rules import load_attack, load_defense
from fedauth.simulation.run import simulate
from fedauth.simulation.scenario import load_scenario
from tests.simulation.small import digits, small


def test_an_ordinary_flower_app_gains_signing_the_gate_and_rewards(tmp_path):
    digits = runpy.run_path(str(FOLDER / "examples/digits.py"))
    model, earned = digits["federate"](
        tmp_path, ArrayRecord({"weights": Array(np.zeros((64, 10)))})
    )
    assert digits["accuracy"](model) > 0.9
    assert earned[:3] == [0, 0, 0]
    assert min(earned[3:]) >= 0.9 * 15 * 10**16 / 8


def test_a_users_attack_meets_a_users_defense(tmp_path, scratch):
    scenario = small(
        attack=f"{FOLDER}/examples/my_attack.py:Rewind(scale=100)",
        attackers=0.5,
        defense=f"{FOLDER}/examples/my_defense.py:ShortOnly",
    )
    results = simulate(scenario, tmp_path, scratch=scratch)
    verdicts = set(results.updates.select("attacking", "reason").iter_rows())
    assert verdicts == {(False, "valid"), (True, "too long")}


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_scenarios_load_by_name(path):
    scenario = load_scenario(find_example(path.stem))
    assert scenario != load_scenario()
    load_attack(scenario.attack, scenario.load_task())
    load_defense(scenario.defense)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("grids/*.toml")), ids=lambda path: path.stem)
def test_shipped_grids_load_by_name(path):
    offline = {"data": "digits", "devices": 20, "partition.by": None}
    changes = offline if "classification" in path.read_text() else {"data": "synthetic"}
    changes = {} if "task = [" in path.read_text() else changes  # each task's own, offline data
    changes = {"data": ""} if path.stem == "attendance" else changes  # its parts differ in task
    assert read_grid(find_example(path.stem), changes | {"seed": 0}).cells


@pytest.mark.parametrize(
    ("task", "metric", "low", "high"),
    [
        ("my_classifier.py:Wine", "accuracy", 0.9, 1),
        ("my_cnn.py:SmallCnn", "accuracy", 0.8, 1),
        ("my_gate.py:BlackBox", "accuracy", 0.8, 1),
        ("my_regression.py:Diabetes", "mae", 30, 52),  # guessing the mean gives about 65
        pytest.param("my_partition.py:FewClasses", "accuracy", 0.7, 1, marks=pytest.mark.slow),
    ],
)
def test_a_users_task_learns_and_pays(tmp_path, monkeypatch, task, metric, low, high):
    if "partition" in task:
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        pytest.importorskip("flwr_datasets")
    devices = 10 if "partition" in task else 4
    scenario = digits(task=f"{FOLDER}/examples/{task}", devices=devices, rounds=12)
    summary = simulate(scenario, tmp_path).summary
    assert low <= summary[metric] <= high
    assert summary["paid_rate"]["honest"] >= 0.85
