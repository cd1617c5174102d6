"""What a command costs, and on what."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import psutil

from fedauth.parallel import cores

Row = dict[str, Any]
_PACKAGES = {"fedauth", "torch", "numpy", "numba", "py-evm", "web3", "coincurve"}
_PEERS = {"flwr", "ray", "pfl", "byzfl", "vmdpy", "vmdrs-py"}


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: int
    """The sampled peak over the process and all that it starts, with shared pages counted once."""
    output: str


def machine() -> dict[str, Any]:
    """Return the hardware, and the version of each package that bears on speed."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(": ")[2] for line in lines if line.startswith("model name")]
    versions = {d.name: d.version for d in distributions() if d.name in _PACKAGES | _PEERS}
    return {
        "processor": models[0] if models else platform.machine(),
        "cores": cores(),
        "gigabytes": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
        **dict(sorted(versions.items())),
    }


def python(*arguments: object, env: Mapping[str, str] = os.environ, alarm: bool = False) -> Usage:
    """Run Python in a new process, which can import the benchmarks. Raise if it fails.

    With `alarm`, a status of 1 is an answer too.
    """
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), env.get("PYTHONPATH")]))
    command, peak = [sys.executable, *map(str, arguments)], 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=out, stderr=errors, env={**env, "PYTHONPATH": path}
        )
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(lambda: (child.wait(), time.perf_counter()))
            while not wait([ended], min(0.5, 0.05 + (time.perf_counter() - began) / 20)).done:
                peak = max(peak, _memory(child.pid))
        status, end = ended.result()
        out.seek(0)
        errors.seek(0)
        if status and not (alarm and status == 1):
            raise RuntimeError(f"{command} failed:\n{out.read()}{errors.read()}")
        return Usage(end - began, round(peak / 1e6), out.read())


def fedauth(*arguments: object) -> Usage:
    return python("-m", "fedauth", *arguments, alarm=arguments[:2] == ("sherlock", "detect"))


def _memory(pid: int) -> int:
    total = 0
    with suppress(psutil.Error):  # it may have just ended
        for member in [process := psutil.Process(pid), *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += member.memory_full_info().pss
    return total
