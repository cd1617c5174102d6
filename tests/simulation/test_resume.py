import errno
import os
import random
import shutil
import subprocess
import sys
import time

import pytest
import requests

from fedauth.app.client import Client
from fedauth.app.results import Results
from fedauth.errors import FedauthError, InputError, LedgerError, StorageError
from fedauth.simulation.run import simulate
from fedauth.storage import locked
from tests.anvil import anvil
from tests.simulation.small import FLAGS, small

# The free rider's update depends on the round before, so it shows any state that was lost.
ATTACKED = {"attack": "free-rider", "attackers": 0.25, "defense": "none"}


def ending(results):
    return results.summary["model_sha256"], results.devices["trust", "earned_ether"].rows()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, scratch):
    return ending(simulate(small(**ATTACKED), tmp_path_factory.mktemp("unbroken"), scratch=scratch))


def in_round_two(action):
    return lambda stage, done, total: action() if (stage, done) == ("Rounds", 1) else None


def test_a_full_disk_is_named_and_the_run_resumes(tmp_path, scratch, unbroken):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        fill = in_round_two(lambda: patch.setattr(os, "fsync", full))
        with pytest.raises(StorageError, match="No space left"):
            simulate(small(**ATTACKED), tmp_path, scratch=scratch, progress=fill)
    with pytest.raises(InputError, match="began with rounds = 3, not 4"):
        simulate(small(**ATTACKED, rounds=4), tmp_path, resume=True, scratch=scratch)
    with locked(tmp_path / ".lock"), pytest.raises(StorageError, match="in use"):
        simulate(small(**ATTACKED), tmp_path, resume=True, scratch=scratch)
    for _ in "resumed", "already finished":
        resumed = simulate(small(**ATTACKED, workers=2), tmp_path, resume=True, scratch=scratch)
        assert ending(resumed) == unbroken


def test_a_failing_machine_stops_the_run_and_changes_no_result(tmp_path, scratch, unbroken):
    def exhausted(*_):
        raise MemoryError

    with pytest.MonkeyPatch.context() as patch:
        fail = in_round_two(lambda: patch.setattr(Client, "train", exhausted))
        with pytest.raises(FedauthError, match="failed with MemoryError"):
            simulate(small(**ATTACKED), tmp_path, scratch=scratch, progress=fail)
    lost = shutil.copytree(tmp_path, tmp_path / "lost", ignore=shutil.ignore_patterns("chain.*"))
    with pytest.raises(LedgerError, match="no fedauth task"):
        simulate(small(**ATTACKED), lost, resume=True, scratch=scratch)
    assert ending(simulate(small(**ATTACKED), tmp_path, resume=True, scratch=scratch)) == unbroken


def test_a_dead_node_is_named_and_the_run_resumes(tmp_path, scratch, unbroken):
    def refuse(*_, **__):
        raise requests.ConnectionError

    with anvil() as node:
        options = {"rpc": node.url, "scratch": scratch}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("fedauth.ledger.remote.PATIENCE", 0.5)
            cut_off = in_round_two(lambda: patch.setattr(requests.Session, "send", refuse))
            with pytest.raises(LedgerError, match="node"):
                simulate(small(**ATTACKED), tmp_path, progress=cut_off, **options)
        assert ending(simulate(small(**ATTACKED), tmp_path, resume=True, **options)) == unbroken


@pytest.mark.long
def test_kills_lose_nothing(tmp_path):
    kills = 20

    def start(out, *more):
        attacked = [f"--{key}={value}" for key, value in ATTACKED.items()]
        command = [sys.executable, "-m", "fedauth", "simulate", *FLAGS, *attacked]
        command.append(f"--rounds={3 * kills}")
        return subprocess.Popen([*command, "--out", out, *more], stdout=subprocess.DEVNULL)

    def progress():
        return (tmp_path / "killed/.lock").exists(), len(
            list(tmp_path.glob("killed/rounds/*.json"))
        )

    assert start(tmp_path / "whole").wait(300) == 0
    moments = random.Random(0)
    for kill in range(kills):
        before, process = progress(), start(tmp_path / "killed", "--resume")
        # Wait out the start-up, in which nothing is written, so that the kill lands among writes.
        while progress() == before and process.poll() is None:
            time.sleep(0.002)
        time.sleep(moments.uniform(0, 0.06))
        assert process.poll() is None, f"the run ended before kill {kill}"
        process.kill()
        process.wait()
    assert start(tmp_path / "killed", "--resume").wait(300) == 0
    assert ending(Results.read(tmp_path / "killed")) == ending(Results.read(tmp_path / "whole"))
    subprocess.run([sys.executable, "-m", "fedauth", "audit", tmp_path / "killed"], check=True)
