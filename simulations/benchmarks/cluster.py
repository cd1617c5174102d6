"""A grid on two Ray nodes of one core, against one such node, whole process.

Each node is pinned to its core and has a temporary folder of its own. The head's core also runs
Ray's services and the command. The cluster lives in namespaces that reach no other host, and that
end its processes when the benchmark ends.
"""

import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

from measuring import Row, fedauth

from fedauth.experiments.stored import read_experiment

GRID = """
seed = [1, 2, 3, 4]
rounds = 20
attack = "sign-flip"
attackers = 0.3
defense = ["poq", "median", "trimmed-mean", "oracle", "none"]
"""
WARM_UP = "--set", "seed=1", "--set", "rounds=1", "--set", "defense=poq"  # fills Numba's cache
HEAD, SECOND, PORT = "10.77.0.1", "10.77.0.2", 6379


def run(folder: Path, grid: str = GRID) -> list[Row]:
    (folder / "grid.toml").write_text(grid)
    apart = "unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"
    subprocess.run([*apart, sys.executable, __file__, folder], check=True)
    seconds = json.loads((folder / "seconds.json").read_text())
    one, two = (
        [cell.summary["model_sha256"] for cell in read_experiment(folder / nodes).cells]
        for nodes in seconds
    )
    assert one == two
    return [
        {"nodes": int(nodes), "cells": len(one), "seconds": taken, "speed": seconds["1"] / taken}
        for nodes, taken in seconds.items()
    ]


def start_node(folder: Path, core: int, address: str, *role: str) -> None:
    folder.mkdir()
    ray = "taskset", "-c", str(core), Path(sys.executable).with_name("ray")
    command = *ray, "start", *role, "--node-ip-address", address, "--num-cpus", "1"
    own = {"TMPDIR": str(folder), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(int(address != HEAD))}
    subprocess.run(command, env=os.environ | own, stdout=subprocess.DEVNULL, check=True)


def measure(folder: Path) -> dict[int, float]:
    def experiment(out: object, *options: str) -> float:
        where = "--engine", "ray", "--out", folder / str(out)
        return fedauth("experiment", folder / "grid.toml", *where, *options).seconds

    first, second, *_ = sorted(os.sched_getaffinity(0))
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # see private_ray.py
    os.environ.update(HOME=str(folder), RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["mount", "--bind", os.devnull, "/etc/resolv.conf"], check=True)
    for address in HEAD, SECOND, "8.8.8.8":  # a node that joins looks up its route to the last
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)
    start_node(folder / "a", first, HEAD, "--head", "--include-dashboard", "false")
    os.sched_setaffinity(0, {first})
    os.environ["RAY_ADDRESS"] = f"{HEAD}:{PORT}"
    experiment("warm", *WARM_UP)
    alone = experiment(1)
    start_node(folder / "b", second, SECOND, "--address", f"{HEAD}:{PORT}")
    return {1: alone, 2: experiment(2)}


if __name__ == "__main__":
    Path(sys.argv[1], "seconds.json").write_text(json.dumps(measure(Path(sys.argv[1]))))
