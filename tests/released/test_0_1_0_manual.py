"""A program that follows the manual of 0.1.0 still works.

The archive is that release's README, pages, examples, scenarios and grids, from `git archive`.
Today's pages are run by `tests/manual`, so CI only parses the commands of these, and runs their
Python. `-m long` does all that they say.
"""

import shutil
import tarfile
from pathlib import Path

import pytest

from fedauth.experiments.grid import read_grid
from fedauth.simulation.scenario import load_scenario
from tests.manual import test_pages as today
from tests.manual.pages import blocks, commands, lines
from tests.manual.test_pages import reader  # noqa: F401

ARCHIVE = Path(__file__).with_name("0.1.0-manual.tar.xz")
with tarfile.open(ARCHIVE) as archive:
    PAGES = [name for name in archive.getnames() if name.endswith(".md")]
PULSE = "docs/pulse.md"  # whose Python needs what its commands store

# What docs/python.md described in words and tables.
EXTENSIONS = """
import numpy as np
from my_attack import Rewind
from my_defense import ShortOnly

class Attack(Rewind):
    def strikes(self, number, rank):
        return number > 1
    def disguise(self, windows):
        return windows[:, ::-1]
    def craft_all(self, view):
        assert view.parent.shape == view.last_step.shape and view.honest and view.background.size
        return [self.craft(view, attacker) for attacker in view.attackers]

class Defense(ShortOnly):
    def aggregate(self, round):
        assert len(round.trust) == len(round.senders) and round.rng.random() < 1
        for found in round.each(round.exam.inspect):
            assert found.fingerprint.size and found.failed in (None, *found.checks)
        mean = round.mean(np.ones(len(round.senders), bool), longest=round.usual_length())
        assert mean.shape == round.parent.shape
        return super().aggregate(round)
"""
VALIDATOR = """
from fedauth.federation.validation import Check, Exam, Inspection

class Lengths(Exam):
    references = np.zeros((0, 640))
    def mae(self, update, sender):
        return 0.5
    def inspect(self, update, sender, trust):
        return Inspection([Check("long", float(np.linalg.norm(update)), 100)], update)

class Own:
    def examine(self, parent, *, number, roster, enrolled, rng):
        return Lengths()

with open_sandbox(out := Path("runs/own-validator"), devices=3, rounds=1) as sandbox:
    app = signing_app(sandbox.signer)
    app.train()(train)
    LedgerStrategy(sandbox.ledger, Journal(out), Own()).start(LocalGrid(app, 3), initial, 1)
    assert [entry.valid for entry in sandbox.ledger.entries()] == [True] * 3
"""


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("manual"), filter="data")
    return folder


def test_every_command_is_still_understood(manual, monkeypatch):
    monkeypatch.setenv("FEDAUTH_RPC_URL", "http://127.0.0.1:8545")  # as a page does; none is run
    for page in map(manual.joinpath, PAGES):
        today.test_every_command_and_option_exists(page)
        typed = (line for kind, text in blocks(page) if kind == "sh" for line in lines(text))
        for words in (command.words for line in typed for command in commands(line)):
            if words[:1] == ["fedauth"]:
                command, arguments = today.find_command(words[1:])
                command.make_context(command.name, arguments)


def test_every_scenario_and_grid_is_still_read(manual):
    for path in manual.glob("simulations/*.toml"):
        load_scenario(path)
    for path in manual.glob("simulations/grids/*.toml"):
        assert read_grid(path, {"data": "synthetic", "seed": 0}).cells, path


@pytest.mark.slow
def test_its_python_still_runs(manual, reader):  # noqa: F811
    shutil.copytree(manual / "simulations/examples", ".", dirs_exist_ok=True)
    Path("own.py").write_text(EXTENSIONS)
    own = "--attack own.py:Attack --attackers 0.3 --defense own.py:Defense"
    reader.type(*commands(f"fedauth simulate {own} --out runs/own"))
    shutil.copytree("runs/own", "RUN")
    for page in map(manual.joinpath, sorted({*PAGES} - {PULSE})):
        names, code = {}, [text for kind, text in blocks(page) if kind == "python"]
        for text in [*code, *[VALIDATOR] * (page.name == "python.md")]:
            reader.execute(text, page, names)


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=pytest.mark.slow if p == PULSE else pytest.mark.long) for p in PAGES],
)
def test_every_block_still_works(manual, page, reader):  # noqa: F811
    today.test_every_block_works(manual / page, reader)
