import numpy as np
import pytest
from flwr.app import Array, ArrayRecord

from fedauth.errors import NodeError
from fedauth.federation.journal import Journal
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.sandbox import open_sandbox, sandbox_app, seeded_key
from fedauth.federation.strategy import LedgerStrategy
from fedauth.federation.validation import MaeValidator
from fedauth.federation.weights import unpack, weights_hash
from simulations.examples import digits

INITIAL = ArrayRecord({"weights": Array(np.zeros((64, 10)))})


def test_an_app_that_can_leave_the_process_gives_the_same_run(tmp_path, monkeypatch):
    monkeypatch.setattr(digits, "ROUNDS", 2)
    model, earned = digits.federate(tmp_path / "here", INITIAL)
    seen = []

    def mod(message, context, call_next):
        seen.append(message.metadata.message_type)
        return call_next(message, context)

    app = sandbox_app([mod])
    app.train()(digits.train)
    pytest.importorskip("ray.cloudpickle").dumps(app)  # as Flower does, for Ray's actors
    with open_sandbox(tmp_path / "away", devices=8, rounds=2) as sandbox:
        validator, grid = MaeValidator(digits.validation_mae), LocalGrid(app, 8)
        strategy = LedgerStrategy(sandbox.ledger, Journal(sandbox.directory), validator)
        with pytest.raises(NodeError, match=r"sandbox\.wrap"):
            strategy.start(grid, INITIAL, 2)
        result = strategy.start(sandbox.wrap(grid), INITIAL, 2)
        assert [sandbox.ledger.balance(seeded_key(0, n).account) for n in range(8)] == earned
    assert weights_hash(unpack(result.arrays)) == weights_hash(unpack(model))
    assert seen.count("train") == 16
