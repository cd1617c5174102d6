"""Do what each page says, in order, in a folder of its own: every `sh` and `python` block.

Any simulation shrinks to a second or so on synthetic people, any grid to its first cell, and any
URL becomes that of an anvil on loopback. A synopsis, which has a PLACEHOLDER, is only parsed.

A block that opens with `# name.py` or `# name.toml` is saved under that name. Each line of an
`output` block must be among those that the `sh` block before it printed, but for its figures.
"""

import argparse
import ast
import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
import urllib.request
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import click
import pytest
import typer

from fedauth import cli
from fedauth.experiments import grid, runner
from fedauth.identity import vault
from fedauth.settings import flatten
from fedauth.simulation import contract, run
from fedauth.simulation.scenario import Scenario
from tests.anvil import anvil
from tests.deployment.party import Party
from tests.deployment.task import free_port
from tests.manual import samples
from tests.manual.pages import PAGES, ROOT, blocks, commands, forms, lines, mentions
from tests.simulation.small import SMALL

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)]

# Commands that are parsed but not run, by how they start, and why.
NOT_RUN = {
    r"fedauth data fetch": "downloads",
    r"fedauth pulse evaluate": "needs a public data set",
    r"fedauth (serve|join|trustee|audit task)": "run only where parties start in the background",
    r"python \S*loopback": "see tests/deployment",
    r"python simulations/(?!examples/)": "a long experiment or benchmark",
    r"pip|pytest|python[\d.]* -m|source|git|cd|\.ci/run|(python )?contracts/": "CI's own steps",
    r"flwr|flower-super": "see tests/flower and tests/deployment",
    r"anvil": "the test starts one, on a free port",
    r"sensor-feed|lock-the-phone": "stand for a reader's own programs",
}
FOR_THE_SHELL = "cat > ", "tail "
MAY_SAY_NO = {"verify", "watch", "detect"}  # with status 1: the models here have barely trained
SHRUNK = {"devices": 6, "rounds": 2, "workers": 1}
SHRUNK |= {"availability": 1, "seats": None, "engine": "local", "device": "cpu"}
COMMAND_LINE = typer.main.get_command(cli.app)


class ParsedError(Exception):
    """Stops a script once it has read its arguments."""


def test_every_block_names_its_language(page):
    assert not [text for language, text in blocks(page) if not language], "use sh, python or text"


def test_every_command_and_option_exists(page):
    for words in mentions(page):
        command, _ = find_command(words)
        known = {"--help", *(name for option in command.params for name in option.opts)}
        assert {word for word in words if word.startswith("--")} <= known, words


def test_every_block_works(page, reader):
    names = {}  # a Python block sees those of the page's earlier ones, and no others
    for language, text in blocks(page):
        if file := re.match(r"# (\w+\.(py|toml))\n", text):
            Path(file[1]).write_text(text)
        elif language == "python":
            reader.execute(text, page, names)
        elif language == "sh":
            reader.paste(text)
        elif language == "output":
            assert forms(text) <= forms(reader.printed), reader.printed


def find_command(words):
    """Return the command that `words` name, and its arguments."""
    command = COMMAND_LINE
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"fedauth has no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    return command, words


class Reader:
    """Follows a page, in the current folder."""

    def __init__(self, fedauth, monkeypatch, stack):
        self._fedauth, self._patch, self._stack = fedauth, monkeypatch, stack
        self._parties = []
        self.printed = ""
        """By the latest shell block."""

    def paste(self, block):
        self.printed = ""
        for line in lines(block):
            if line.startswith(FOR_THE_SHELL):
                self.printed += subprocess.check_output(["bash", "-euc", line], text=True)
            else:
                for command in commands(line):
                    self.type(command)

    def type(self, command):
        words, line = command.words, shlex.join(command.words)
        with pytest.MonkeyPatch.context() if words else nullcontext(self._patch) as patch:
            for name, value in command.variables.items():
                patch.setenv(name, self._on_loopback(value))
            if command.background and command.output and words[0] == "fedauth":
                self._start(Path(command.output).stem, *words[1:], "--server", self._address)
            elif self._parties and words[:2] == ["fedauth", "serve"]:
                self._start("requester", *words[1:], "--listen", self._address)
                for party in reversed(self._parties):
                    party.succeeds()
            elif self._parties and words[:2] == ["fedauth", "audit"]:
                self._run_fedauth(words[1:])
            elif any(re.match(rf"({start})", line) for start in NOT_RUN):
                self._parse(words)
            elif words[:1] == ["fedauth"]:
                self._run_fedauth([self._on_loopback(word) for word in words[1:]], command.output)
            elif words[:1] == ["python"]:
                self._run_script([self._on_loopback(word) for word in words[1:]])
            else:
                assert not words, f"cannot run {line}; say why in NOT_RUN"

    def execute(self, code, page, names):
        strings = (node.value for node in ast.walk(ast.parse(code)) if type(node) is ast.Constant)
        samples.provide("python", [text for text in strings if isinstance(text, str)])
        self._feed_a_walk()
        exec(compile(self._on_loopback(code), page.name, "exec"), names)

    def _run_fedauth(self, words, output=None):
        written = [words[-1]] if "convert" in words else []
        written += [words[n + 1] for n, word in enumerate(words[:-1]) if word == "--out"]
        samples.provide(words[0], [word for word in words if word not in written])
        if any(re.match(r"[A-Z]{3}", word) and not Path(word).exists() for word in words):
            return
        if "-" in words:
            self._feed_a_walk()
        finished = self._fedauth(*words)
        assert finished.status <= bool(MAY_SAY_NO & {*words[:2]}), (words, finished.err)
        self.printed += finished.out
        if output:
            Path(output).write_text(finished.out)

    def _start(self, name, *words):
        self._parties.append(party := Party(name, words))
        self._stack.callback(party.kill)

    @cached_property
    def _address(self):
        return f"127.0.0.1:{free_port()}"

    def _run_script(self, words):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", words)
            runpy.run_path(words[0], run_name="__main__")

    def _parse(self, words):
        if words[0] == "fedauth":
            command, arguments = find_command(words[1:])
            command.make_context(command.name, arguments)
        elif words[0] == "python" and words[1] != "-m" and not words[1].startswith("contracts/"):
            self._parse_script(words[1:])
        else:
            ours = (word for word in words if re.match(r"tests/|contracts/|\.ci/|\w+\.txt", word))
            assert all((ROOT / word).exists() for word in ours), words
            extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            for named in re.findall(r"(?:\.|fedauth)\[(.*?)\]", " ".join(words)):
                assert set(named.split(",")) <= extras["optional-dependencies"].keys()

    def _parse_script(self, words):
        script, parse = Path(words[0]), argparse.ArgumentParser.parse_args
        source = script / "__main__.py" if script.is_dir() else script
        assert ".parse_args()" in source.read_text(), f"nothing would stop {script}"

        def parse_and_stop(parser):
            parse(parser)
            raise ParsedError

        with pytest.MonkeyPatch.context() as patch, pytest.raises(ParsedError):  # noqa: PT012
            patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
            self._run_script(words)

    def _on_loopback(self, text):
        return re.sub(r"https?://[^\s\"']+", lambda _: self._node.url, text)

    @cached_property
    def _node(self):
        return self._stack.enter_context(anvil())

    def _feed_a_walk(self):
        samples.provide("stdin", ["stdin.csv"])
        walk = io.BytesIO(Path("stdin.csv").read_bytes())
        self._patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(walk)))


@pytest.fixture
def reader(fedauth, tmp_path, scratch, monkeypatch):
    parse, read_grid = Scenario.parse.__func__, grid.read_grid

    def check_then_shrink(kind, values):
        if parse(kind, values).task == "motion":
            return parse(kind, flatten(values) | SMALL | SHRUNK | {"data": "synthetic"})
        offline = {"data": "digits", "partition.kind": "iid", "partition.by": None}
        fetched = "mnist" in flatten(values).get("data", "")
        return parse(kind, flatten(values) | SHRUNK | (offline if fetched else {}))

    def first_cell(path, changes):
        whole = read_grid(path, changes | {"seed": 0})
        return replace(whole, cells=whole.cells[:1])

    monkeypatch.setattr(Scenario, "parse", classmethod(check_then_shrink))
    monkeypatch.setattr(grid, "read_grid", first_cell)
    monkeypatch.setattr(runner, "cores", lambda: 1)
    for module in run, runner, contract:
        monkeypatch.setattr(module, "scratch_folder", lambda: nullcontext(scratch))
    monkeypatch.setattr(vault, "SCRYPT_COST", 2)  # as in a `Party`
    monkeypatch.setattr(urllib.request, "urlopen", lambda url, **_: pytest.fail(f"fetched {url}"))
    monkeypatch.delenv("FEDAUTH_RPC_URL", raising=False)
    monkeypatch.setenv("FEDAUTH_PASSWORD", "password")
    monkeypatch.setenv("FEDAUTH_PASSCODE", "4711")
    shutil.copytree(ROOT / "simulations", tmp_path / "simulations")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with ExitStack() as stack:
        yield Reader(fedauth, monkeypatch, stack)
