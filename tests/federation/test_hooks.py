"""`LedgerStrategy` among Flower's own strategies, and when the nodes let it down."""

import numpy as np
import pytest
from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp.strategy import Strategy

from fedauth.errors import InputError, NetworkError, NodeError
from fedauth.federation.client import signing_app
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.strategy import LedgerStrategy
from fedauth.federation.weights import pack, unpack
from tests.federation.toy import DEVICES, START, VALIDATOR, toy, train


class Wrapper(Strategy):
    """Passes everything on through the public hooks, as Flower's wrappers do."""

    def __init__(self, inner, change=lambda arrays: arrays):
        self.inner, self.change = inner, change

    def configure_train(self, *arguments):
        return self.inner.configure_train(*arguments)

    def aggregate_train(self, number, replies):
        arrays, metrics = self.inner.aggregate_train(number, list(replies))
        return self.change(arrays), metrics

    def configure_evaluate(self, *arguments):
        return self.inner.configure_evaluate(*arguments)

    def aggregate_evaluate(self, *arguments):
        return self.inner.aggregate_evaluate(*arguments)

    def summary(self):
        self.inner.summary()


def parts(task, function=train, **options):
    app = signing_app(task.sandbox.signer)
    app.train()(function)
    strategy = LedgerStrategy(task.sandbox.ledger, task.journal, VALIDATOR, **options)
    return strategy, LocalGrid(app, DEVICES)


def broken(message, context):
    raise KeyError("no such\nlayer")


def test_wrapped_it_trains_pays_and_resumes_as_it_does_alone(tmp_path):
    with toy(tmp_path / "alone", 3) as alone, toy(tmp_path / "wrapped", 3) as task:
        for rounds in 2, 3:
            strategy, grid = parts(task)
            result = Wrapper(strategy).start(grid, pack(START), rounds)
        np.testing.assert_array_equal(unpack(result.arrays)["w"], alone.run())
        assert task.shares() == alone.shares() == [3, 3, 3]
        stored = [(tmp_path / n / "model.safetensors").read_bytes() for n in ("alone", "wrapped")]
        assert stored[0] == stored[1]


def test_it_stops_when_asked_and_can_carry_on(tmp_path):
    with toy(tmp_path, 3) as task:
        strategy, grid = parts(task)
        result = strategy.start(grid, pack(START), 3, should_stop=lambda number, _: number == 2)
        assert ([*result.train_metrics_clientapp], task.shares()) == ([1, 2], [2, 2, 2])
        np.testing.assert_array_equal(unpack(result.arrays)["w"], strategy.state.model["w"])
        task.run()
        assert task.shares() == [3, 3, 3]


def test_a_wrapper_that_changes_the_published_model_is_told_so(tmp_path):
    with toy(tmp_path, 2) as task:
        strategy, grid = parts(task)
        with pytest.raises(InputError, match="cannot change it"):
            Wrapper(strategy, lambda _: pack(START)).start(grid, pack(START), 2)


def test_the_first_model_is_evaluated_before_round_one(tmp_path):
    def mean(number, arrays):
        return MetricRecord({"mean": float(unpack(arrays)["w"].mean())})

    with toy(tmp_path) as task:
        strategy, grid = parts(task)
        found = strategy.start(grid, pack(START), 1, evaluate_fn=mean).evaluate_metrics_serverapp
    assert {n: record["mean"] for n, record in found.items()} == pytest.approx({0: 0, 1: 0.1 / 3})


def test_it_waits_for_nodes_and_opens_no_round_without_them(tmp_path, monkeypatch):
    monkeypatch.setattr("fedauth.federation.selection._POLL", 0.001)
    with toy(tmp_path) as task:
        strategy, grid = parts(task, min_available_nodes=DEVICES)
        nodes = grid.get_node_ids()
        grid.get_node_ids = lambda: nodes[:1]
        with pytest.raises(NetworkError, match="1 of 3 nodes are connected"):
            strategy.start(grid, pack(START), 1, timeout=0.01)
        assert task.sandbox.ledger.status().round == 0
        arriving = iter([[], nodes[:2]])
        grid.get_node_ids = lambda: next(arriving, nodes)
        strategy.start(grid, pack(START), 1)
        assert task.shares() == [1, 1, 1]


def test_when_every_node_fails_it_stops_with_their_error_and_loses_no_round(tmp_path):
    with toy(tmp_path, 2) as task:
        for _ in range(3):
            strategy, grid = parts(task, broken)
            with pytest.raises(
                NodeError, match=r"failed in round 1: KeyError\('no such.+layer'\)$"
            ):
                strategy.start(grid, pack(START), 2)
        task.run()
        assert task.shares() == [2, 2, 2]


def test_an_app_that_does_not_answer_the_roll_call_opens_no_round(tmp_path):
    with toy(tmp_path) as task:
        with pytest.raises(NodeError, match="roll_call"):
            parts(task)[0].start(LocalGrid(ClientApp(), DEVICES), pack(START), 1)
        assert task.sandbox.ledger.status().round == 0


def test_with_failed_rounds_it_stops_between_rounds_so_that_the_task_can_close(tmp_path):
    with toy(tmp_path, 5) as task:
        strategy, grid = parts(task, broken, failed_rounds=2)
        with pytest.raises(NodeError, match="round 2"):
            strategy.start(grid, pack(START), 5)
        assert task.sandbox.ledger.close() == 5 * 10**16


def test_a_second_array_record_is_an_error_that_says_what_is_allowed(tmp_path):
    def with_control(message, context):
        content = RecordDict({**train(message, context).content, "control": ArrayRecord()})
        return Message(content, reply_to=message)

    with toy(tmp_path) as task:
        strategy, grid = parts(task, with_control)
        with pytest.raises(NodeError, match=r"may hold one ArrayRecord.*'control'"):
            strategy.start(grid, pack(START), 1)
