"""A Ray cluster whose nodes share neither a network nor a disk, and can reach nothing else."""

import os
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

HEAD = "10.77.0.1"
UNSHARE = "unshare --map-root-user --net --pid --fork --mount-proc --kill-child"
RAY = f"{Path(sys.executable).with_name('ray')} start --block --object-store-memory 200000000"


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class Node:
    def __init__(self, process, log):
        self._process, self.log = psutil.Process(process.pid), log
        until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()

    def processes(self, title=""):
        found = []
        for process in self._process.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * " ".join(process.cmdline()).startswith(title)
        return found

    def sees(self, path):
        """Return a path as it is on this node's disk."""
        return Path(f"/proc/{self.processes()[0].pid}/root{path}")

    def bytes_received(self):
        lines = Path(f"/proc/{self.processes()[0].pid}/net/dev").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if "eth0" in line)

    def calls_outside(self):
        """Return how often anything on this node has tried an address outside the cluster."""
        names, values, *_ = (
            Path(f"/proc/{self.processes()[0].pid}/net/snmp").read_text().split("\n")
        )
        return int(values.split()[names.split().index("OutNoRoutes")])

    def kill(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()


class Cluster:
    """The head offers no CPU, so all work is done where `home` is empty."""

    def __init__(self, home, started):
        self.home, self._started = home, started
        self.variables = os.environ | {
            **dict.fromkeys(["HOME", "TMPDIR", "FEDAUTH_CACHE_DIR"], str(home)),
            "RAY_ADDRESS": f"{HEAD}:6379",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "PYTHONUNBUFFERED": "1",
        }
        self.variables.pop("FEDAUTH_RPC_URL", None)
        script = f"""
            ip link set lo up; ip link add name hub up type bridge; ip address add {HEAD}/24 dev hub
            mount --bind /dev/null /etc/resolv.conf  # a head asks the name server about itself"""
        self.head = self._node(UNSHARE, script, "--head --include-dashboard false", HEAD, 0)
        self._enter = f"nsenter -t {self.head.processes()[0].pid} -U -n -m -p --wd={home}"
        self._enter += " --preserve-credentials"

    def add_node(self, cpus=1, setup="true"):
        number = len(self._started) + 1
        address, port = f"10.77.0.{number}", f"port{number}"
        script = f"""
            ip link set lo up; ip link add name eth0 type veth peer name {port} netns 1
            nsenter -t 1 -n ip link set {port} up master hub
            ip address add {address}/24 dev eth0; ip link set eth0 up
            # Only with this does a node join. It then looks up its route to 8.8.8.8: itself, here.
            export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=1; ip address add 8.8.8.8 dev lo
            mount -t tmpfs disk {self.home}; cd {self.home}; {setup}"""
        inside = f"{self._enter} unshare --net --mount"
        return self._node(inside, script, f"--address {HEAD}:6379", address, cpus)

    def start(self, *arguments, **variables):
        """Start fedauth on the head."""
        command = [*self._enter.split(), sys.executable, "-m", "fedauth", *map(str, arguments)]
        pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen(command, env=self.variables | variables, text=True, **pipes)

    def run(self, *arguments, **variables):
        return finish(self.start(*arguments, **variables))

    def _node(self, inside, script, role, address, cpus):
        script += f"""
            echo '{{}}' > ~/ray_bootstrap_config.yaml
            exec {RAY} {role} --node-ip-address {address} --num-cpus {cpus}"""
        command, log = [*shlex.split(inside), "sh", "-ec", script], self.home / f"{address}.log"
        variables = {k: v for k, v in self.variables.items() if k != "RAY_ADDRESS"}
        with log.open("w") as file:
            process = subprocess.Popen(
                command, env=variables, cwd=self.home, stdout=file, stderr=file
            )
        self._started.append(process)
        return Node(process, log)


def finish(process):
    """Return the exit status and standard error."""
    _, errors = process.communicate(timeout=400)
    return process.returncode, errors


def require_namespaces():
    pytest.importorskip("ray")
    trial = f"{UNSHARE} ip link add name hub type bridge"
    if subprocess.run(trial, shell=True, capture_output=True).returncode:
        pytest.skip("needs Linux's namespaces, and ip")


@contextmanager
def cluster():
    require_namespaces()
    started = []
    # pytest's own folders are too deep for Ray's sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        try:
            yield Cluster(Path(home), started)
        finally:
            started[0].kill()  # the head takes every process in its namespace along
            for process in started:
                process.wait()
