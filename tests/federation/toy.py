"""A task small enough to check by hand: three devices move a vector of weights towards 1."""

from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import polars as pl
from flwr.app import Message, RecordDict

from fedauth.federation.client import signing_app
from fedauth.federation.journal import Journal
from fedauth.federation.local_grid import LocalGrid
from fedauth.federation.sandbox import Sandbox, open_sandbox
from fedauth.federation.strategy import LedgerStrategy
from fedauth.federation.tables import reply_table
from fedauth.federation.validation import MaeValidator
from fedauth.federation.weights import pack, unpack

DEVICES, WIDTH = 3, 300
START = {"w": np.zeros(WIDTH, np.float32)}
VALIDATOR = MaeValidator(lambda model: float(np.abs(model["w"] - 1).mean()))


def train(message, context):
    """Each device goes a tenth of the way, in its own third of the weights."""
    weights = unpack(message.content["arrays"])["w"]
    own = weights[context.node_config["partition-id"] :: DEVICES]
    own += 0.1 * (1 - own)
    return Message(RecordDict({"arrays": pack({"w": weights})}), reply_to=message)


class TamperedGrid(LocalGrid):
    """Lets a test rewrite the list of replies to each round's model."""

    def __init__(self, app, tamper):
        super().__init__(app, DEVICES)
        self.tamper = tamper

    def send_and_receive(self, messages, *, timeout=None):
        replies = list(super().send_and_receive(messages, timeout=timeout))
        if replies and replies[0].metadata.message_type == "train":
            return self.tamper(sorted(replies, key=lambda reply: reply.metadata.src_node_id))
        return replies


@dataclass
class Toy:
    sandbox: Sandbox
    journal: Journal
    rounds: int

    def run(self, tamper=lambda replies: replies, validator=VALIDATOR, **options):
        app = signing_app(self.sandbox.signer)
        app.train()(train)
        strategy = LedgerStrategy(self.sandbox.ledger, self.journal, validator, **options)
        result = strategy.start(TamperedGrid(app, tamper), pack(START), self.rounds)
        return unpack(result.arrays)["w"]

    def rows(self, device):
        table = pl.concat(reply_table(each, self.sandbox.ledger) for each in self.journal.rounds())
        return table.filter(identity=self.sandbox.keys[device].identity)

    def shares(self):
        ledger = self.sandbox.ledger
        return [ledger.balance(key.account) // ledger.terms.share for key in self.sandbox.keys]

    def trust(self, device):
        return self.sandbox.ledger.devices()[self.sandbox.keys[device].identity].trust


@contextmanager
def toy(directory, rounds=1, rpc=None):
    with open_sandbox(directory, devices=DEVICES, rounds=rounds, rpc=rpc) as sandbox:
        yield Toy(sandbox, Journal(directory, keep_updates=True), rounds)
