import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from fedauth.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _one_core_for_each_worker():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets. Tests that ask for it are skipped without one."""
    if not (folder := os.environ.get("FEDAUTH_DATA_DIR")):
        pytest.skip("set FEDAUTH_DATA_DIR to test on real data")
    return Path(folder)


@dataclass
class Finished:
    status: int
    out: str
    err: str


@pytest.fixture
def fedauth(capsys, monkeypatch):
    """Run the command line in this process: `fedauth("simulate", "--rounds", 2).status`."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["fedauth", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A folder in which the simulations of all tests share their preprocessing."""
    return tmp_path_factory.mktemp("scratch")
