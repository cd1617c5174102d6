"""A real task as a Flower app, whose nodes remember nothing from one message to the next."""

import os
from pathlib import Path
from unittest.mock import patch

import pytest
from coincurve import PublicKey
from flwr.app import Message, RecordDict

from fedauth.app.results import Results
from fedauth.deployment import stock
from fedauth.deployment.credentials import login_key, node_key
from fedauth.deployment.stock import StockLink, log_in
from fedauth.errors import InputError, NetworkError, SignatureError
from fedauth.federation.local_grid import LocalGrid, partition_of
from fedauth.federation.sealing import grading
from fedauth.flower.project import write_project
from fedauth.ledger.records import Domain
from simulations.examples import loopback
from tests.anvil import anvil
from tests.deployment.federation import DEVICES, OPEN, PASSWORD
from tests.deployment.task import TRUSTEES, key_of
from tests.flower.projects import run_here

TASK, OTHER_TASK = Domain(1, "0x" + "11" * 20), Domain(1, "0x" + "22" * 20)
PROJECT = Path("my-app")
REAL = {"task-file": "../task.toml", "requester-key": "../requester.key", "out": "../task"}


def login_of(name):
    return login_key(PublicKey.from_secret(key_of(name).secret).format(), TASK)


def node(name, **role):
    return {"key": f"{name}.key", "invitation": "task/invitation", **role}


def everyone(**options):
    devices = [node(name, data=f"{name}.csv", **options) for name in DEVICES]
    return [*devices, *(node(name, journal=name) for name in TRUSTEES)]


def test_only_nodes_that_prove_an_admitted_key_count():
    answers = []

    def app(message, context):
        match place := partition_of(context):
            case 0 | 1 | 2:
                name = ["ada", "tom", "stranger"][place]
                answers.append(log_in(message, node_key(key_of(name), TASK), TASK))
                return answers[-1]
            case 3:  # what another node has said
                return Message(answers[0].content, reply_to=message)
            case 4:
                return log_in(message, node_key(key_of("ben"), TASK), OTHER_TASK)
        raise ValueError("no key")

    link = StockLink(inner := LocalGrid(app, 6), TASK)
    ada, tom, *_ = inner.get_node_ids()
    trustee = link.admit_trustee("tom", login_of("tom"), 1)
    link.admit([login_of("ada"), login_of("ben")])
    assert (link.grid.get_node_ids(), trustee.node()) == ([ada], tom)
    link.admit([])
    assert not link.grid.get_node_ids()


def test_a_node_that_failed_to_log_in_is_asked_again(monkeypatch):
    monkeypatch.setattr(stock, "RETRY", 0)
    keys = [node_key(key_of("ada"), TASK), None]
    link = StockLink(LocalGrid(lambda message, _: log_in(message, keys.pop(), TASK), 1), TASK)
    link.admit([login_of("ada")])
    assert [len(link.grid.get_node_ids()) for _ in range(3)] == [0, 1, 1]


def test_a_node_that_lost_the_question_is_asked_again(monkeypatch):
    monkeypatch.setattr(stock, "UNANSWERED", 0)
    inner = LocalGrid(lambda message, _: log_in(message, node_key(key_of("ada"), TASK), TASK), 1)
    (link := StockLink(inner, TASK)).admit([login_of("ada")])
    with patch.object(inner, "push_messages", lambda messages: ["lost"]):
        assert not link.grid.get_node_ids()
    assert link.grid.get_node_ids() == inner.get_node_ids()


def test_a_party_declines_a_message_from_another_node():
    LocalGrid(None, 1)  # it makes this process the requester
    stock.require_from_requester(message := Message(RecordDict(), 2, "train"))
    vars(message.metadata)["_src_node_id"] = 3
    with pytest.raises(SignatureError, match="not from the requester"):
        stock.require_from_requester(message)


@pytest.mark.slow
def test_it_ends_as_serve_and_join_do(deploy, undisturbed, fedauth, caplog):
    task = deploy()
    write_project(PROJECT, {"task": "classification"})
    with pytest.raises(InputError, match="leave out rounds"):
        run_here(PROJECT, rounds=5, **REAL)
    with pytest.raises(NetworkError, match="needs the trustee"):
        run_here(PROJECT, everyone()[:-1], patience=0, **REAL)
    nodes = [*everyone(), {}, node("ada", data="private-name.csv")]
    run_here(PROJECT, nodes, resume=True, **REAL)
    assert task.outcome() == undisturbed
    assert fedauth("audit", "task").status == 0
    told = [record.getMessage() for record in caplog.records if record.name.startswith("fedauth")]
    assert any("did not log in" in line for line in told)
    assert not any("private-name" in line for line in told)


@pytest.mark.long
def test_a_trustee_is_led_through_several_batches(deploy, fedauth, monkeypatch):
    monkeypatch.setattr(grading, "BATCH", 2)
    task = deploy()
    write_project(PROJECT, {"task": "classification"})
    run_here(PROJECT, everyone(), **REAL)
    _, balances = task.outcome()
    assert min(balances["ada"], balances["ben"]) > balances["eve"]


@pytest.mark.long
def test_open_updates_need_each_owners_consent(deploy, caplog):
    task = deploy(OPEN)
    write_project(PROJECT, {"task": "classification"})
    with pytest.raises(NetworkError, match="0 of 3 enrolled"):
        run_here(PROJECT, everyone()[:3], patience=0, **REAL)
    assert "add accept-open=true" in caplog.text
    run_here(PROJECT, everyone(**{"accept-open": True})[:3], resume=True, **REAL)
    assert task.outcome()[1]["ada"] > 0


@pytest.mark.long
def test_the_example_runs_on_the_stock_programs(tmp_path, monkeypatch):
    monkeypatch.setattr(
        loopback, "TASK", loopback.TASK.replace("rounds = 3", "rounds = 2\ndeadline = 600")
    )
    monkeypatch.chdir(tmp_path)
    with patch.dict(os.environ, FEDAUTH_PASSWORD=PASSWORD), anvil() as chain:
        os.environ["FEDAUTH_RPC_URL"] = chain.url
        loopback.main(loopback.free_port(), flower=True)
    results = Results.read(Path("task"))
    assert (results.summary["updates"], results.updates["valid"].sum()) == ("sealed", 8)
