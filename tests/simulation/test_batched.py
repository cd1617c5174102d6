import numpy as np

from fedauth.app.client import Client
from fedauth.auth.encoder import WEIGHTS
from fedauth.auth.settings import TrainingSettings
from fedauth.simulation import batched
from fedauth.tasks.motion.trainer import MotionTrainer
from fedauth.tasks.parties import Assignment
from tests.auth.people import model


def test_every_node_gets_its_own_model_whichever_asks_first(monkeypatch):
    monkeypatch.setattr(batched, "BATCH", 2)
    parent, trainer = model().weights, MotionTrainer(TrainingSettings(), model().background)
    clients = {
        name: Client(name, trainer, trainer.public_data(n), 0, code=trainer.simulated_code(0, name))
        for n, name in enumerate("abc")
    }
    together = batched.BatchedTrainer(clients.get, "cpu")
    for number, asking in (1, "bc"), (2, "acb"):
        assignment = Assignment(number, {WEIGHTS: parent}, "abc", {})
        for name in asking:
            alone = clients[name].train(assignment)[WEIGHTS]
            found = together.train(name, assignment)[WEIGHTS]
            assert np.linalg.norm(found - alone) < 1e-3 * np.linalg.norm(alone - parent)
