"""A requester, two trustees and four devices, each a process on this machine, on synthetic people.

    anvil &
    FEDAUTH_RPC_URL=http://127.0.0.1:8545 python loopback.py runs/loopback

It prints every command that it runs. docs/deployment.md takes them to several machines.
With --flower the parties run on Flower's stock programs instead, as in docs/flower.md.
"""

import argparse
import os
import secrets
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl

from fedauth.data import open_data_set
from fedauth.data.convert import CHANNEL_NAMES
from fedauth.signals.channels import RATE

BACKGROUND = ["public-1.csv", "public-2.csv", "public-3.csv", "public-4.csv"]
VALIDATORS = ["staff-1.csv", "staff-2.csv"]
DEVICES = ["ada", "ben", "cy", "dee"]
TRUSTEES = ["trustee-1", "trustee-2"]
TASK = f"""\
synthetic = true
rounds = 3
seats = 4
background = {BACKGROUND}
validators = {VALIDATORS}
"""
DEADLINE = 1800  # seconds for any one command


def write_recordings(files: Sequence[Path]) -> None:
    """Fill each file with one synthetic person's first visit."""
    data = open_data_set("synthetic", people=len(files), seed=0)
    for file, person in zip(files, data.people, strict=True):
        signal = np.concatenate([r.signal for r in data.recordings(person) if r.visit == 0])
        table = pl.DataFrame(signal, schema=CHANNEL_NAMES, orient="row")
        table.with_columns(time=np.arange(len(table)) / RATE).write_csv(file)


@contextmanager
def started(command: str) -> Iterator[subprocess.Popen[str]]:
    """Start a command, and see that it does not outlive the block."""
    print(f"$ {command}", flush=True)
    arguments = shlex.split(command)
    if arguments[0] == "fedauth":
        arguments = [sys.executable, "-m", *arguments]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process: subprocess.Popen[str]) -> str:
    """Wait for a command, and print and return its output."""
    output, _ = process.communicate(timeout=DEADLINE)
    print(output, end="", flush=True)
    if process.returncode:
        sys.exit(process.returncode)
    return output.strip()


def fedauth(command: str) -> str:
    with started(f"fedauth {command}") as process:
        return finish(process)


def run_on_fedauth(port: int) -> None:
    address = f"127.0.0.1:{port}"
    invited = f"--invitation task/invitation --server {address}"
    commands = [
        f"serve task.toml --key requester.key --out task --listen {address}",
        *(f"trustee {invited} --key {name}.key --out {name}" for name in TRUSTEES),
        *(f"join {invited} --yes --key {name}.key --data {name}.csv" for name in DEVICES),
    ]
    with ExitStack() as stack:
        for process in [stack.enter_context(started(f"fedauth {each}")) for each in commands]:
            finish(process)


def run_on_flower(port: int) -> None:
    """There is no TLS here, and any user of this machine can make the SuperLink run code."""
    fedauth("new loopback-app")
    address, home = f"127.0.0.1:{port}", Path("flower").absolute()
    home.mkdir()
    (home / "config.toml").write_text(f'[superlink.here]\naddress = "{address}"\ninsecure = true\n')
    os.environ["FLWR_HOME"] = str(home)
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    roles = {name: f"journal='{name}'" for name in TRUSTEES}
    roles |= {name: f"data='{name}.csv'" for name in DEVICES}
    real = "task-file='../task.toml' requester-key='../requester.key' out='../task'"
    with ExitStack() as stack:
        stack.enter_context(started(f"flower-superlink --insecure --port {port}"))
        wait_for(port)
        for name, role in roles.items():
            node = f"flower-supernode --insecure --superlink {address} --port {free_port()}"
            config = f"key='{name}.key' invitation='task/invitation' {role}"
            stack.enter_context(started(f'{node} --node-config "{config}"'))
        command = f'flwr run loopback-app here --stream --run-config "{real}"'
        finish(stack.enter_context(started(command)))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_for(port: int) -> None:
    end = time.monotonic() + DEADLINE
    while time.monotonic() < end:
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    sys.exit(f"nothing listens on port {port}")


def main(port: int, *, flower: bool) -> None:
    recordings = [*BACKGROUND, *VALIDATORS, *(f"{name}.csv" for name in DEVICES)]
    write_recordings([Path(name) for name in recordings])

    centre = fedauth("keys centre --out centre.key")
    trustees = [fedauth(f"keys trustee --out {name}.key") for name in TRUSTEES]
    Path("task.toml").write_text(f'{TASK}centre = "{centre}"\ntrustees = {trustees}\n')
    fedauth("keys requester --out requester.key")
    fedauth("chain deploy task.toml --key requester.key --out task")

    for name in DEVICES:
        fedauth(f"keys request --secret {name}.secret --out {name}.request")
        fedauth(f"keys issue {name}.request --centre centre.key --out {name}.partial")
        fedauth(f"keys complete {name}.partial --secret {name}.secret --out {name}.key")
        fedauth(f"keys consent task/invitation --key {name}.key --out {name}.enrolment")
    enrolments = " ".join(f"{name}.enrolment" for name in DEVICES)
    fedauth(f"keys enroll task {enrolments} --key requester.key")

    (run_on_flower if flower else run_on_fedauth)(port)

    fedauth("audit task")
    fedauth("audit task/invitation")
    fedauth("chain withdraw task --key requester.key")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a new folder for the keys, data and run")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--flower", action="store_true", help="use Flower's stock programs")
    options = parser.parse_args()
    if "FEDAUTH_RPC_URL" not in os.environ:
        parser.error("set FEDAUTH_RPC_URL to a development node, such as anvil")
    if options.folder.exists():
        parser.error(f"{options.folder} already exists")
    options.folder.mkdir(parents=True)
    os.chdir(options.folder)
    os.environ.setdefault("FEDAUTH_PASSWORD", secrets.token_hex())  # the keys are throwaways
    main(options.port, flower=options.flower)
