"""Whole commands, and the functions that a phone calls, on small and large synthetic inputs."""

import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from statistics import median
from timeit import repeat

import inputs
from measuring import Row, fedauth

from fedauth.auth.profile import Profile
from fedauth.data import Recording, open_data_set
from fedauth.tasks.motion.roles import split_in_time
from fedauth.threads import one_thread

Commands = Iterator[tuple[str, str]]
"""Each one's input, and its arguments. A later one may need what an earlier one wrote."""


def run(folder: Path) -> list[Row]:
    os.environ |= {"FEDAUTH_PASSWORD": secrets.token_hex(), "FEDAUTH_PASSCODE": "314159"}
    with chdir(folder):
        groups = _light(), _runs(), _motion(), _pulse(), _sherlock()
        rows = [_timed(*command) for group in groups for command in group]
        owner, window = Profile.read(Path("3.profile")), Recording(_walks()[1][0].signal[:150])
        return [*rows, _called("Profile.verify", "one window", lambda: owner.verify([window]))]


def _timed(given: str, arguments: str) -> Row:
    usage = fedauth(*arguments.split())
    print(f"{usage.seconds:6.1f} s: fedauth {arguments}", file=sys.stderr)
    return {"": arguments, "input": given, "ms": round(1000 * usage.seconds), "MB": usage.megabytes}


def _called(name: str, given: str, function: Callable[[], object]) -> Row:
    with one_thread():
        seconds = median(repeat(function, number=1, repeat=300))
    return {"": name, "input": given, "ms": 1000 * seconds, "MB": ""}


def _light() -> Commands:
    for arguments in (
        "--help",
        "examples",
        "new app --task classification",
        "keys centre --out centre.key",
        "keys request --secret secret.key --out request.json",
        "keys issue request.json --centre centre.key --out partial.json",
        "keys complete partial.json --secret secret.key --out device.key",
        "keys export device.key --out keystore.json",
        "chain deploy --out chain",
    ):
        yield "", arguments


def _runs() -> Commands:
    large = "paper_scale --rounds 3 --set evaluation.every=0"
    for given, scenario, out in ("12 devices", "", "small"), ("1,513 devices", large, "large"):
        yield given, f"simulate {scenario} --seed 1 --out {out}"
        for command in "audit", "report", "chain status", "chain log", "chain withdraw":
            yield given, f"{command} {out}"


def _motion() -> Commands:
    first, later = _walks()
    for given, minutes in ("3 minutes", 3), ("1 hour", 60), ("10 hours", 600):
        inputs.walking(Path("walk.csv"), first, minutes)
        yield given, "data inspect walk.csv"
        yield given, f"data convert walk.csv {minutes}.csv"
        yield given, f"enroll walk.csv --model small --out {minutes}.profile"
        inputs.walking(Path("walk.csv"), later, minutes)  # a copy is no evidence
        yield given, "verify walk.csv --profile 3.profile"
        yield given, "watch walk.csv --profile 3.profile"


def _pulse() -> Commands:
    for given, seconds in ("1 minute", 60), ("1 hour", 3600):
        yield given, f"pulse enroll ada {inputs.pulse(Path('a.csv'), seconds)} --store {seconds}"
        yield (
            given,
            f"pulse verify ada {inputs.pulse(Path('b.csv'), seconds + 1)} --store {seconds}",
        )


def _sherlock() -> Commands:
    for rows in 2_000, 200_000:
        inputs.sherlock(Path(), rows)
        tables = "Moriarty.csv --applications Applications.csv --t4 T4.csv"
        for arguments in (
            "clues Moriarty.csv",
            f"join {tables} --out joined{rows}.csv",
            f"rank {tables}",
            f"anonymise locations.csv --out clusters{rows}.csv",
            "detect T2.csv",
        ):
            yield f"{rows:,} rows", f"sherlock {arguments}"


def _walks() -> tuple[list[Recording], list[Recording]]:
    data = open_data_set("synthetic", people=1, seed=2)
    walks = [found for found in data.recordings(data.people[0]) if found.moving]
    return split_in_time([found for found in walks if not found.visit])
