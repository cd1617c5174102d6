"""Signing, the gate and rewards for an ordinary Flower app: a classifier of handwritten digits.

Run it with `python digits.py OUT`. Three of its eight devices train on wrong labels. `federate`
holds all that fedauth adds.
"""

import argparse
from pathlib import Path

import numpy as np
from flwr.app import Array, ArrayRecord, Context, Message, RecordDict
from scipy.special import softmax
from sklearn.datasets import load_digits

from fedauth.federation.client import signing_app
from fedauth.federation.journal import Journal
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.sandbox import open_sandbox
from fedauth.federation.strategy import LedgerStrategy
from fedauth.federation.validation import MaeValidator
from fedauth.ledger.terms import show_ether
from fedauth.storage import Arrays

DEVICES, POISONERS, ROUNDS = 8, 3, 15
pixels, digits = load_digits(return_X_y=True)
X, Y = pixels / 16, np.eye(10)[digits]
VALIDATION, TEST, *SHARES = np.array_split(
    np.random.default_rng(0).permutation(len(X)), DEVICES + 2
)


def train(message: Message, context: Context) -> Message:
    """A Flower train function that knows nothing of fedauth."""
    device = int(context.node_config["partition-id"])
    x, y = X[SHARES[device]], np.roll(Y[SHARES[device]], device < POISONERS, axis=1)
    weights = message.content["arrays"]["weights"].numpy()
    for _ in range(10):
        weights -= 0.5 * x.T @ (softmax(x @ weights, axis=1) - y) / len(x)
    arrays = ArrayRecord({"weights": Array(weights)})
    return Message(RecordDict({"arrays": arrays}), reply_to=message)


def validation_mae(model: Arrays) -> float:
    predicted = softmax(X[VALIDATION] @ model["weights"], axis=1)
    return float(np.mean(1 - predicted[Y[VALIDATION] == 1]))


def federate(out: Path, initial: ArrayRecord) -> tuple[ArrayRecord, list[int]]:
    """Return the trained model, and the wei that each device earned."""
    with open_sandbox(out, devices=DEVICES, rounds=ROUNDS) as sandbox:
        app = signing_app(sandbox.signer)
        app.train()(train)
        strategy = LedgerStrategy(sandbox.ledger, Journal(out), MaeValidator(validation_mae))
        result = strategy.start(LocalGrid(app, DEVICES), initial, ROUNDS)
        return result.arrays, [sandbox.ledger.balance(key.account) for key in sandbox.keys]


def accuracy(model: ArrayRecord) -> float:
    return float(np.mean((X[TEST] @ model["weights"].numpy()).argmax(axis=1) == digits[TEST]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the chain and the journal")
    out = parser.parse_args().out
    model, earned = federate(out, ArrayRecord({"weights": Array(np.zeros((64, 10)))}))
    print(f"accuracy on test digits: {accuracy(model):.1%}")
    for device, wei in enumerate(earned):
        print(
            f"device {device} ({'poisons' if device < POISONERS else 'honest'}): {show_ether(wei)}"
        )
