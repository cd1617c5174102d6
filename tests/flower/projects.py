"""A project's apps, run in this process or by Flower's own programs on loopback."""

import json
import os
import runpy
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

import psutil
from flwr.app import Context, RecordDict

from fedauth.federation.local_grid import LocalGrid, partition_of
from fedauth.settings import flatten
from simulations.examples.loopback import free_port, wait_for

DEADLINE = 600  # seconds


def run_config(project):
    return flatten(
        tomllib.loads((project / "pyproject.toml").read_text())["tool"]["flwr"]["app"]["config"]
    )


def run_here(project, nodes=({}, {}), **overrides):
    """Run a project on a node for each of these node configs, which remembers nothing."""
    config = run_config(project) | overrides
    [server, client] = (
        runpy.run_path(str(*project.absolute().glob(f"*/{side}_app.py")))["app"]
        for side in ("server", "client")
    )

    def node(message, context):
        own = nodes[partition_of(context)]
        return client(message, Context(1, context.node_id, own, RecordDict(), config))

    grid = LocalGrid(node, len(nodes))
    grid.run.override_config = overrides
    server(grid, Context(1, 0, {}, RecordDict(), config))


@contextmanager
def simulating_superlink(home):
    """Yield `flwr run`, which returns the run's status and its log."""
    port = free_port()
    (home / ".flwr").mkdir(parents=True)
    (home / ".flwr/config.toml").write_text(
        f'[superlink.here]\naddress = "127.0.0.1:{port}"\ninsecure = true\n'
    )
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"HOME": str(home), "FLWR_HOME": str(home / ".flwr"), "PATH": path}
    environment.pop("FEDAUTH_RPC_URL", None)

    def flwr(*words):
        options = {"env": environment, "cwd": home, "timeout": DEADLINE, "text": True}
        return subprocess.check_output(["flwr", *words], stderr=subprocess.STDOUT, **options)

    def run(project, *options):
        log = flwr("run", project.absolute(), "here", "--stream", *options)
        runs = json.loads(flwr("list", "here", "--format", "json"))["runs"]
        return max(runs, key=lambda run: run["pending-at"])["status"], log

    command = ["flower-superlink", "--insecure", "--simulation", "--port", str(port)]
    with psutil.Popen(command, env=environment, cwd=home) as superlink:
        try:
            wait_for(port)
            yield run
        finally:
            ours = superlink.children(recursive=True)
            superlink.kill()
            for process in psutil.wait_procs(ours, timeout=5)[1]:
                process.kill()
