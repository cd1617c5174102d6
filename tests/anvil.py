"""A real node for tests: `with anvil() as node: RemoteChain(node.url)`."""

import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

# The binary itself, not npm's wrapper around it, so that killing the process kills the node.
PACKAGES = Path(__file__).parents[1] / "contracts" / "node_modules" / "@foundry-rs"


@dataclass
class Node:
    url: str
    process: subprocess.Popen


@contextmanager
def anvil(*options):
    """Run anvil on a free loopback port. Skip the test if `contracts/check` has not fetched it."""
    if not (binary := next(PACKAGES.glob("anvil-*/bin/anvil*"), None)):
        pytest.skip("anvil is not installed; run contracts/check")
    command = [binary, "--host", "127.0.0.1", "--port", "0", *map(str, options)]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "anvil.log")
        with log.open("w") as output, subprocess.Popen(command, stdout=output) as process:
            try:
                yield Node(f"http://{_address(log, process)}", process)
            finally:
                process.kill()


def _address(log, process):
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        if listening := re.search(r"Listening on (\S+)\n", log.read_text()):
            return listening[1]
        time.sleep(0.02)
    raise RuntimeError("anvil did not start")
