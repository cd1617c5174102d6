"""`fedauth pulse`, on a synthetic pulse."""

import json
import subprocess
import sys

import numpy as np
import pytest

from fedauth.identity import vault
from fedauth.pulse.store import Store
from fedauth.signals.resample import Track
from tests.pulse.synthetic import pulse, write_csv


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEDAUTH_PASSWORD", "the store's password")
    monkeypatch.setenv("FEDAUTH_PASSCODE", "4711")
    write_csv(tmp_path / "enrol.csv", pulse("ada", 80))
    write_csv(tmp_path / "ada.csv", pulse("ada", 16, take=1))
    write_csv(tmp_path / "eve.csv", pulse("eve", 16))


@pytest.fixture
def run(fedauth, monkeypatch):
    monkeypatch.setattr(vault, "SCRYPT_COST", 2**4)
    return lambda *arguments: fedauth("pulse", *arguments, "--store", "store")


def test_enrol_log_in_revoke_and_enrol_again(run):
    enrolled = run("enroll", "ada", "enrol.csv")
    assert enrolled.out == "enrolled ada from 10 windows\n"
    assert "skipped" not in enrolled.err
    accepted = run("verify", "ada", "ada.csv", "--json")
    assert (accepted.status, json.loads(accepted.out)["decision"]) == (0, "accept")
    assert run("status").out == "ada: 12 templates, open\n"
    assert run("revoke", "ada").status == 0
    assert run("verify", "ada", "ada.csv").status == 2
    assert run("enroll", "ada", "enrol.csv").status == 0
    assert run("verify", "ada", "ada.csv").out == "accept\n"


def test_a_wrong_pulse_a_wrong_passcode_and_a_lock_look_alike(run, monkeypatch, tmp_path):
    run("enroll", "ada", "enrol.csv", "--set", "pulse_attempts=1")

    def attempt(wearer, passcode):
        monkeypatch.setenv("FEDAUTH_PASSCODE", passcode)
        write_csv(tmp_path / "now.csv", pulse(wearer, 16, take=1))
        return run("verify", "ada", "now.csv", "--json")

    first = attempt("ada", "0000")
    assert (first.status, json.loads(first.out)["decision"]) == (1, "reject")
    assert first == attempt("eve", "4711") == attempt("ada", "4711")
    assert "locked" in run("status").out


def test_quality_is_judged_before_any_secret_and_costs_no_attempt(run, monkeypatch, tmp_path):
    run("enroll", "ada", "enrol.csv", "--set", "pulse_attempts=1")
    write_csv(tmp_path / "flat.csv", Track(np.arange(500) / 50, np.ones((500, 1))))
    monkeypatch.delenv("FEDAUTH_PASSCODE")
    finished = run("verify", "ada", "flat.csv")
    assert (finished.status, finished.out) == (3, "not enough evidence\n")
    assert run("status").out == "ada: 10 templates, open\n"


def test_a_failed_first_enrolment_leaves_no_store(run, tmp_path):
    assert run("enroll", "ada", "ada.csv").status == 3
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("arguments", "environment", "cause"),
    [
        (["verify", "bob", "ada.csv"], {}, "'bob' is not enrolled"),
        (["verify", "ada", "lost.csv"], {}, "lost.csv: no such file"),
        (["verify", "ada", "ada.csv"], {"FEDAUTH_PASSCODE": ""}, "set FEDAUTH_PASSCODE"),
        (["revoke", "ada"], {"FEDAUTH_PASSWORD": "guess"}, "wrong password"),
        (["enroll", "bob", "enrol.csv", "--set", "features=geometric"], {}, "settings are fixed"),
        (["enroll", "bob", "enrol.csv", "--set", "treshold=1"], {}, "did you mean threshold"),
    ],
)
def test_bad_input_is_named(run, monkeypatch, arguments, environment, cause):
    run("enroll", "ada", "enrol.csv")
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    finished = run(*arguments)
    assert finished.status == 2
    assert cause in finished.err.splitlines()[-1]


def test_evaluate_reads_folders_of_people(fedauth, tmp_path):
    for person in ("ada", "bob"):
        for take in range(2):
            write_csv(tmp_path / f"study/all/{person}/{take}.csv", pulse(person, 40, take=take))
    report = json.loads(fedauth("pulse", "evaluate", "study", "--json").out)
    assert [(row["protocol"], row["impostors"], row["eer"]) for row in report["results"]] == [
        ("five-fold", "enrolled", 0),
        ("five-fold", "strangers", 0),
        ("same day", "enrolled", 0),
        ("same day", "strangers", 0),
    ]
    assert "20 of 20 windows were usable" in report["remarks"]
    assert fedauth("pulse", "evaluate", "ada.csv").status == 2


@pytest.mark.slow
def test_attempts_from_parallel_processes_are_all_counted(fedauth, tmp_path):
    fedauth("pulse", "enroll", "ada", "enrol.csv", "--store", "store")
    command = [sys.executable, "-m", "fedauth", "pulse", "verify", "ada", "eve.csv"]
    attempts = [subprocess.Popen([*command, "--store", "store"]) for _ in range(3)]
    assert [attempt.wait() for attempt in attempts] == [1, 1, 1]
    assert Store(tmp_path / "store").read().account("ada").pulse_failures == 3
