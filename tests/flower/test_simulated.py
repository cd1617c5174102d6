import shutil
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from fedauth.app.results import Results
from fedauth.errors import FedauthError, InputError
from fedauth.federation.weights import pack
from fedauth.flower import simulated
from fedauth.flower.project import write_project
from fedauth.simulation.run import simulate
from fedauth.simulation.scenario import Scenario
from simulations.examples import digits, my_classifier
from tests.flower.projects import run_here, simulating_superlink
from tests.manual.pages import ROOT, blocks
from tests.simulation.small import SMALL

PROJECT = Path("my-app")
DIGITS = {"task": "classification", "devices": 7, "rounds": 2, "workers": 1}
COMPLETED = "finished:completed"


def outcome(results):
    devices = results.devices.select("identity", "trust", "earned_ether")
    return results.summary["model_sha256"], results.summary["updates"], devices.rows()


def expected(settings):
    return outcome(simulate(Scenario.parse(settings), Path("plain")))


def test_devices_shared_among_nodes_give_the_run_that_simulate_does(monkeypatch):
    monkeypatch.setattr(simulated, "_LARGEST_SHARE", 2)
    write_project(PROJECT, DIGITS)
    changes = {"attack": "sign-flip", "attackers": 0.15, "availability": 0.9}
    run_here(PROJECT, **changes)
    assert outcome(Results.read(PROJECT / "runs/1")) == expected(DIGITS | changes)
    assert (PROJECT / "runs/1/report.html").exists()


def test_a_node_with_a_real_key_never_simulates_and_the_run_can_be_resumed():
    write_project(PROJECT, DIGITS)
    with pytest.raises(FedauthError, match="a simulated device failed"):
        run_here(PROJECT, nodes=[{"key": "device.key", "data": "table.csv"}])
    with pytest.raises(InputError, match="holds a run"):
        run_here(PROJECT)
    run_here(PROJECT, resume=True)
    assert Results.read(PROJECT / "runs/1").summary["rounds"] == 2


@pytest.mark.long
@pytest.mark.parametrize(
    "settings", [DIGITS | {"task": "wine.py:Wine"}, SMALL], ids=["own", "motion"]
)
def test_flwr_run_gives_the_same_run_and_it_passes_the_audit(settings, fedauth, tmp_path):
    shutil.copy(my_classifier.__file__, "wine.py")
    write_project(PROJECT, settings)
    with simulating_superlink(tmp_path / "home") as flwr_run:
        status, log = flwr_run(PROJECT, "--run-config", "seed=3 out='runs/one'")
    assert status == COMPLETED, log
    assert outcome(Results.read(PROJECT / "runs/one")) == expected(settings | {"seed": 3})
    task = ["--task", settings["task"]] if "task" in settings else []
    assert fedauth("audit", PROJECT / "runs/one", *task).status == 0


@pytest.mark.long
def test_the_manuals_recipe_for_an_existing_app_works_under_flwr_run(tmp_path):
    write_project(PROJECT, DIGITS)
    pyproject = PROJECT / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("my_app/**/*.py", "**/*.py"))
    shutil.copy(digits.__file__, PROJECT)
    recipe = [text for language, text in blocks(ROOT / "docs/flower.md") if language == "python"]
    for side, code in zip(("client", "server"), recipe, strict=True):
        (PROJECT / f"my_app/{side}_app.py").write_text(code)
    options = "--run-config", f"out='{tmp_path / 'run'}'", "--federation-config", "num-supernodes=8"
    with simulating_superlink(tmp_path / "home") as flwr_run:
        status, log = flwr_run(PROJECT, *options)
    assert status == COMPLETED, log
    assert digits.accuracy(pack(load_file("run/model.safetensors"))) > 0.8
