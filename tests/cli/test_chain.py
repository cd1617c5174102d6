import json
import math
import re
from dataclasses import replace

import pytest

from fedauth.ledger.directory import open_ledger
from fedauth.ledger.escrow import deploy_into
from fedauth.ledger.local import LocalChain
from fedauth.simulation.scenario import Scenario
from fedauth.simulation.world import World
from fedauth.storage import locked
from tests.anvil import anvil
from tests.ledger.task import BUDGET, REQUESTER, TERMS, A, B, C, deploy, model, play, record


@pytest.fixture(autouse=True)
def no_node(monkeypatch, tmp_path):
    monkeypatch.delenv("FEDAUTH_RPC_URL", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(tmp_path):
    """What a simulation with seed 0 leaves behind."""
    (tmp_path / "seed.json").write_text('{"format": 1, "kind": "seed", "seed": 0}')
    with LocalChain(tmp_path / "chain.sqlite") as chain:
        ledger = deploy(chain, tmp_path)
        play(ledger, 1, {A: True, B: True, C: True})
        ledger.start_round(2, model(1))
        ledger.settle(2, [record(ledger, 2, A), record(ledger, 2, B, False, math.nan)], model(2))
    return tmp_path


def status(fedauth, directory):
    return json.loads(fedauth("chain", "status", directory, "--json").out)


def test_status_and_log(fedauth, run):
    shown = fedauth("chain", "status", run).out
    assert "open, round 2 finished" in shown
    assert f"{B.identity}  0.333        1/2  0.000000000000000333 ETH" in shown
    assert len(fedauth("chain", "log", run).out.splitlines()) == 1 + 5
    entry = json.loads(fedauth("chain", "log", run, "--round", 2, "--device", "bb", "--json").out)
    assert (entry["identity"], entry["mae"], entry["trust"]) == (B.identity, None, 0.333333)


def test_a_simulation_withdraws_and_closes_without_key_files(fedauth, run):
    assert B.account in fedauth("chain", "withdraw", run, B.identity).out
    assert status(fedauth, run)["balances"] == {A.account: 666, C.account: 333}
    assert f"{BUDGET - 4 * 333} ETH went back" in fedauth("chain", "close", run).out
    assert "999 ETH in all" in fedauth("chain", "withdraw", run).out
    state = status(fedauth, run)
    assert (state["closed"], state["budget"], state["balances"]) == (True, 0, {})


def test_a_round_is_abandoned_and_a_task_closed_only_when_no_run_holds_it(fedauth, run):
    with open_ledger(run, requester=REQUESTER) as ledger:
        ledger.start_round(3, model(2))
    with locked(run / ".lock"):
        for command in "abandon", "close":
            assert "stop that run first" in fedauth("chain", command, run).err
    assert "the requester has until" in fedauth("chain", "expire", run).err
    assert "abandoned round 3" in fedauth("chain", "abandon", run).out
    assert fedauth("chain", "abandon", run).out == "no round is open\n"
    with open_ledger(run, requester=REQUESTER) as ledger:
        ledger.start_round(4, model(2))
    assert re.match(
        r"fees: 0\.0+\d+ ETH for [\d,]+ gas\nclosed", fedauth("chain", "close", run).out
    )


def test_a_bond_is_paid_in_shown_and_freed_when_the_task_lapses(fedauth, tmp_path):
    (tmp_path / "seed.json").write_text('{"format": 1, "kind": "seed", "seed": 0}')
    with LocalChain(tmp_path / "chain.sqlite") as chain:
        deploy(chain, tmp_path, terms=replace(TERMS, bond=10**15, idle_seconds=1))
    assert f"paid in 0.001 ETH for {B.account}" in fedauth("chain", "bond", ".", B.identity).out
    assert "0 ETH (bond 0.001 ETH)" in fedauth("chain", "status", ".").out
    assert fedauth("chain", "lapse", ".").status == 0
    assert "withdrew 0.001 ETH in all" in fedauth("chain", "withdraw", ".", B.identity).out
    assert "0.000000000000005 ETH went back" in fedauth("chain", "close", ".").out
    assert status(fedauth, ".")["balances"] == {}


def test_bad_input_is_one_line(fedauth, run):
    (run / "seed.json").write_text('{"format": 1, "kind": "seed", "seed": 1}')
    for command, fault in [
        (["status", "nowhere"], "no such file"),
        (["withdraw", run, "alice"], "neither an enrolled identity nor an address"),
        (["withdraw", run, A.account], "holds 0 ETH"),
        (["close", run], "the requester of"),
    ]:
        finished = fedauth("chain", *command)
        assert (finished.status, finished.err.count("\n")) == (2, 1)
        assert fault in finished.err


def test_deploy_needs_no_arguments_and_deploys_once(fedauth):
    assert fedauth("chain", "deploy").status == 0
    first = status(fedauth, "runs/chain")
    assert first["budget"] == Scenario().rounds * 10**16
    assert first["terms"]["task_hash"] != first["terms"]["validation_hash"]
    assert fedauth("chain", "deploy").status == 0
    assert status(fedauth, "runs/chain") == first
    assert fedauth("chain", "close", "runs/chain").status == 0


def test_a_simulation_runs_on_its_own_contract_and_on_no_other(fedauth, tmp_path):
    (tmp_path / "small.toml").write_text("devices = 2\nevaluation.every = 0")
    scenario = "small.toml", "--set", "rounds=1", "--out", "task"
    assert fedauth("chain", "deploy", *scenario).status == 0
    before = status(fedauth, "task")
    assert (before["budget"], before["terms"]["seats"]) == (10**16, 2)
    refused = fedauth("simulate", *scenario, "--set", "training.steps=2")
    assert (refused.status, "differ in their task hash" in refused.err) == (2, True)
    assert status(fedauth, "task") == before
    assert fedauth("simulate", *scenario).status == 0
    after = status(fedauth, "task")
    assert (after["contract"], after["round"]) == (before["contract"], 1)


def test_too_little_escrow_is_refused_before_training(fedauth, tmp_path):
    terms = World.gather(Scenario.parse({"devices": 2, "rounds": 2}), tmp_path).terms()
    deploy_into(tmp_path / "task", None, 0, terms, terms.round_reward)
    refused = fedauth("simulate", "--devices", 2, "--rounds", 2, "--out", "task")
    assert (refused.status, "0.01 ETH in escrow" in refused.err) == (2, True)
    assert status(fedauth, "task")["round"] == 0


def test_a_real_task_and_a_key_go_together(fedauth, tmp_path):
    (tmp_path / "task.toml").write_text('centre = "02"')
    assert "name the requester's key" in fedauth("chain", "deploy", "task.toml").err
    assert "name its TASK.toml" in fedauth("chain", "deploy", "--key", "requester.key").err


def test_a_task_on_a_node_stores_no_url(fedauth, tmp_path, monkeypatch):
    with anvil() as node:
        assert fedauth("chain", "deploy", "--rpc", node.url, "--out", "task").status == 0
        assert "name a node" in fedauth("chain", "status", "task").err
        monkeypatch.setenv("FEDAUTH_RPC_URL", node.url)
        sending = ["chain close task", "chain deploy --out other", "keys revoke task ann"]
        for command in sending:
            assert "not -1.0" in fedauth(*command.split(), "--max-fee", -1).err
        assert fedauth("chain", "close", "task").status == 0
        assert status(fedauth, "task")["closed"]
    assert not any("127.0.0.1" in path.read_text() for path in tmp_path.glob("task/*"))


def test_seeded_keys_never_deploy_on_a_real_chain(fedauth, tmp_path):
    with anvil("--chain-id", 1) as node:
        finished = fedauth("chain", "deploy", "--rpc", node.url, "--out", "task")
    assert "not a development chain" in finished.err
    assert not (tmp_path / "task").exists()
