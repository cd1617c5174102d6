import os
import shutil
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits

from fedauth.examples import FOLDER
from fedauth.experiments.stored import read_experiment
from fedauth.ledger.directory import open_ledger
from fedauth.simulation.backlog import Backlog
from tests.auth.people import visit, write_table
from tests.manual.pages import ROOT, blocks
from tests.simulation import ray_nodes
from tests.simulation.ray_nodes import finish, until
from tests.simulation.small import FLAGS

TASK = """
import time
from pathlib import Path

import numpy as np
from parts.shapes import HIDDEN
from torch import nn

from fedauth.tasks.classification import Classification

class Mine(Classification):
    def load_data(self, source):
        return tuple(np.load(Path(__file__).with_name("digits.npz")).values())

    def network(self, schema):
        return nn.Sequential(nn.Linear(64, HIDDEN), nn.Dropout(0.1), nn.Linear(HIDDEN, 10))

    def fit(self, network, batches):
        import lately

        if (Path.home() / "stall").exists():
            (Path.home() / "stalled").touch()
            time.sleep(600)
        super().fit(network, lately.first(batches))
"""
CRASH = """
import os

from fedauth.federation.defenses import Defense

class Crash(Defense):
    def aggregate(self, round):
        os._exit(1)
"""
MINE = "--task", "own/task.py:Mine", "--set", "devices=6", "--set", "rounds=3"
RAY = "--engine", "ray"


@pytest.fixture
def cluster(monkeypatch):
    """Its head holds a user's files, and is the current folder."""
    with ray_nodes.cluster() as started:
        monkeypatch.chdir(started.home)
        monkeypatch.setenv("FEDAUTH_CACHE_DIR", str(started.home))
        monkeypatch.delenv("FEDAUTH_RPC_URL", raising=False)
        shutil.copytree(FOLDER / "examples", "own")
        Path("own/parts").mkdir()
        for name, text in {
            "task.py": TASK,
            "crash.py": CRASH,
            "lately.py": "def first(batches): return [*batches][:5]",
            "parts/__init__.py": "",
            "parts/shapes.py": "HIDDEN = 16",
        }.items():
            Path("own", name).write_text(text)
        x, y = load_digits(return_X_y=True)
        np.savez("own/digits.npz", x=x / 16, y=y)
        yield started


def outcome(run):
    with open_ledger(Path(run), None) as ledger:
        return Path(run, "model.safetensors").read_bytes(), ledger.devices(), ledger.balances()


def cells(experiment):
    """What became of each cell, apart from what the clock decides. A claim's time costs gas."""
    return [
        cell.model_dump(exclude={"stages": True, "summary": {"seconds", "gas"}})
        for cell in read_experiment(Path(experiment)).cells
    ]


def scratch_on(node, cluster):
    return [*node.sees(cluster.home).glob("fedauth-scratch-*")]


@pytest.mark.parametrize("command", [["simulate"], ["experiment", "quick"]], ids=lambda c: c[0])
@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("127.0.0.1:{port}", "nothing answers"),
        ("127.0.0.1", "HOST:PORT"),
        ("127.0.0.1:99999", "HOST:PORT"),
        ("ray://127.0.0.1:{port}", "HOST:PORT"),
    ],
)
def test_a_bad_address_starts_nothing(fedauth, tmp_path, monkeypatch, command, address, cause):
    pytest.importorskip("ray")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", address.format(port=deaf.getsockname()[1]))
        finished = fedauth(*command, *RAY, "--set", "seed=1", "--out", tmp_path / "out")
    assert (finished.status, finished.err.count("\n")) == (2, 1)
    assert cause in finished.err
    assert not (tmp_path / "out").exists()


def test_a_node_keeps_to_its_kind_then_begins_another_and_only_then_helps():
    backlog = Backlog(["a1", "a2", "b1", "b2", "b3", "b4", "b5", "c1"], lambda item: item[0])
    assert [*map(backlog.take, "xyyxxx")] == ["a1", "b1", "b2", "a2", "c1", "b3"]
    backlog.put_back("b2")
    assert [*map(backlog.take, "xyx")] == ["b2", "b4", "b5"]
    assert not backlog


@pytest.mark.slow
def test_cells_with_users_files_give_the_same_on_a_node_without_them(cluster, fedauth):
    node = cluster.add_node()
    Path("grid.toml").write_text("""
        defense = ["poq", "own/my_defense.py:ShortOnly"]
        attack = "own/my_attack.py:Mirror"
        attackers = 0.3
        incentives.rule = "own/my_reward.py:Podium"
    """)
    running = cluster.start("experiment", "grid.toml", *MINE, *RAY, "--out", "spread")
    assert fedauth("experiment", "grid.toml", *MINE, "--workers", 1, "--out", "local").status == 0
    status, errors = finish(running)
    assert status == 0, errors
    assert [cell["status"] for cell in cells("spread")] == ["done"] * 2
    assert cells("spread") == cells("local")
    assert not node.sees(cluster.home / "own").exists()
    assert not scratch_on(node, cluster)
    assert (cluster.head.calls_outside(), node.calls_outside()) == (0, 0)


@pytest.mark.long
def test_a_simulation_outlives_a_node(cluster, fedauth):
    doomed, survivor = cluster.add_node(setup="touch stall"), cluster.add_node()
    running = cluster.start("simulate", *MINE, "--rounds", 10, *RAY, "--out", "spread")
    until(doomed.sees(cluster.home / "stalled").exists)
    doomed.kill()
    status, errors = finish(running)
    assert status == 0, errors
    assert errors.count("a worker on 10.77.0.2 died") == 1
    assert fedauth("simulate", *MINE, "--rounds", 10, "--out", "local").status == 0
    assert outcome("spread") == outcome("local")
    assert not scratch_on(survivor, cluster)


@pytest.mark.long
def test_features_travel_once_and_the_model_once_a_round(cluster, fedauth):
    node, rounds = cluster.add_node(cpus=2), 12
    run = "simulate", *FLAGS, "--devices", 8, "--rounds", rounds, "--set", "workers=2"
    status, errors = cluster.run(*run, *RAY, "--out", "spread")
    assert status == 0, errors
    assert fedauth(*run, "--out", "local").status == 0
    assert outcome("spread") == outcome("local")
    models = rounds * Path("local/model.safetensors").stat().st_size
    features = (8 + 3) * 1.5e6  # at most, of the owners and the background
    assert models < node.bytes_received() < 1.2 * (models + 2 * features)


@pytest.mark.long
def test_an_experiment_outlives_a_worker_and_a_cell_that_kills_its_workers(cluster, fedauth):
    node = cluster.add_node(setup="touch stall")
    Path("grid.toml").write_text('defense = ["poq", "own/crash.py:Crash", "median"]')
    running = cluster.start("experiment", "grid.toml", *MINE, *RAY, "--out", "spread")
    until(node.sees(cluster.home / "stalled").exists)
    node.sees(cluster.home / "stall").unlink()
    [worker] = node.processes("ray::Worker")
    worker.kill()
    status, errors = finish(running)
    assert status == 0, errors
    first, crashed, last = (cell["status"] for cell in cells("spread"))
    assert (first, last) == ("done", "done")
    assert crashed.startswith("failed: 3 workers in a row died")
    assert not scratch_on(node, cluster)


@pytest.mark.long
def test_recordings_travel_by_path_and_by_name(cluster, fedauth, data_dir):
    cluster.add_node()
    for person in range(7):
        Path(f"people/{person}").mkdir(parents=True)
        write_table(Path(f"people/{person}/walk.csv"), visit(person, 0))
    Path("people/0/up").symlink_to("..")
    shutil.copy(data_dir / "motionsense.zip", ".")  # where `fedauth data fetch` would put it
    Path("grid.toml").write_text('data = ["people", "motionsense"]')
    run = "experiment", "grid.toml", *FLAGS, "--set", "devices=2", "--set", "roles.validators=1"
    status, errors = cluster.run(*run, *RAY, "--out", "spread")
    assert status == 0, errors
    assert fedauth(*run, "--workers", 1, "--out", "local").status == 0
    assert [cell["status"] for cell in cells("spread")] == ["done"] * 2
    assert cells("spread") == cells("local")


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "code", "cause"),
    [
        ("sitecustomize.py", "import sys; sys.modules['fedauth'] = None", "has no fedauth"),
        ("fedauth/__init__.py", "", "has fedauth with code"),
        ("torch-1.0.dist-info/METADATA", "Version: 1.0", "has torch 1.0, and this machine"),
    ],
)
def test_a_node_with_other_software_is_refused(cluster, file, code, cause):
    cluster.add_node(
        setup=f'mkdir -p lib/{Path(file).parent}; echo "{code}" > lib/{file}; '
        "export PYTHONPATH=$PWD/lib:$PYTHONPATH"
    )
    status, errors = cluster.run("simulate", *RAY, "--out", "out")
    assert (status, errors.count("\n")) == (2, 1), errors
    assert f"the Ray node 10.77.0.2 {cause}" in errors
    assert not Path("out").exists()


@pytest.mark.long
def test_a_wrong_token_and_the_loss_of_every_cpu_are_errors(cluster):
    run = "simulate", *MINE, *RAY, "--out", "out"
    status, errors = cluster.run(*run, RAY_AUTH_TOKEN="wrong")
    assert (status, "cannot join a Ray cluster" in errors) == (2, True)
    node, running = cluster.add_node(setup="touch stall"), cluster.start(*run)
    until(node.sees(cluster.home / "stalled").exists)
    node.kill()
    status, errors = finish(running)
    assert (status, "no living node" in errors) == (2, True), errors
    cluster.add_node()
    status, errors = cluster.run(*run, "--resume")
    assert status == 0, errors


@pytest.mark.long
def test_the_manuals_trial_works(tmp_path):
    ray_nodes.require_namespaces()
    [trial] = [text for _, text in blocks(ROOT / "docs/cluster.md") if "unshare" in text]
    path = f"{Path(ray_nodes.RAY.split()[0]).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "timeout": 600}
    done = subprocess.run(["bash", "-ec", trial], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    assert "a worker on 10.77.0.2 died" in done.stderr
    assert outcome(tmp_path / "spread") == outcome(tmp_path / "local")


@pytest.mark.long
def test_a_package_that_a_node_lacks_is_named(cluster):
    cluster.add_node()
    Path("lib").mkdir()
    Path("lib/installed.py").write_text("def first(batches): return batches")
    task = TASK.replace("import time", "import time, installed").replace("lately.", "installed.")
    Path("own/task.py").write_text(task)
    path = f"{cluster.home}/lib{os.pathsep}{os.environ.get('PYTHONPATH', '')}"
    status, errors = cluster.run("simulate", *MINE, *RAY, "--out", "out", PYTHONPATH=path)
    assert status == 2, errors
    assert "10.77.0.2 cannot load the task: No module named 'installed'" in errors
