"""What a run prints and reports, on made-up results."""

import re
from dataclasses import replace

import polars as pl
import pytest

from fedauth.app import report
from fedauth.app.overview import Overview
from fedauth.app.reasons import REASONS
from fedauth.app.results import Results
from fedauth.cli.terminal import print_results, print_table
from fedauth.federation.sealing.grading import FAULTS
from fedauth.tasks.motion import rubric
from fedauth.tasks.motion.presentation import PRESENTATION


def results(verdicts, *, simulated=True):
    """Each device has a letter a round: paid or refused, in capitals for an attack."""
    updates = pl.DataFrame(
        {
            "round": number,
            "identity": name,
            "authentic": True,
            "valid": letter in "pP",
            "reason": "valid" if letter in "pP" else "<b>" if letter == "r" else "no work",
            "attacking": letter.isupper(),
        }
        for name, letters in verdicts.items()
        for number, letter in enumerate(letters, 1)
    )
    devices = updates.group_by("identity", maintain_order=True).agg(
        updates=pl.len(),
        valid=pl.sum("valid"),
        trust=pl.mean("valid"),
        earned_ether=pl.sum("valid") / 100,
        attacker=pl.any("attacking"),
    )
    summary = {
        "devices": len(devices),
        "rounds": updates["round"].max(),
        "attackers": None,
        "synthetic": True,
        "paid_rate": {"all": updates["valid"].mean(), "honest": None, "attackers": None},
        "seconds": {"total": 1},
        "model_sha256": "00",
    }
    if simulated:
        summary |= {"attackers": devices["attacker"].sum(), "attack": "sleeper", "defense": "krum"}
    else:
        updates, devices = updates.drop("attacking"), devices.drop("attacker")
    stages = pl.DataFrame({"stage": ["train"], "seconds": [1.0]})
    return Results(summary, pl.DataFrame(), updates, devices, stages)


MIXED = {"good": "ppp", "unlucky": "prp", "caught": "RRR", "sleeper": "pRR", "missed": "PPR"}


@pytest.fixture
def page(tmp_path, monkeypatch):
    def draw(found):
        monkeypatch.setattr(Results, "read", lambda _: found)
        monkeypatch.setattr(report, "read_settings", lambda _: {"seed": 0, "defense": "krum"})
        return report.write_report(tmp_path).read_text()

    return draw


def test_a_run_prints_who_was_paid_and_why_others_were_not(capsys):
    print_results(results(MIXED))
    assert capsys.readouterr().out.splitlines() == [
        "5 devices, 3 rounds",
        "Task motion, 3 attackers (sleeper), defense krum, open updates",
        "",
        "Devices    Count    Updates paid  Mean trust  Earned (ETH each)",
        "honest         2  5 of 6 (83.3%)        0.83            0.02500",
        "attackers      3  3 of 9 (33.3%)        0.33            0.01000",
        "",
        "Unpaid because  Honest  Attacking",
        f"no work              0          6  {PRESENTATION.reasons()['no work']}",
        "<b>                  1          0",
    ]


def test_devices_that_sent_nothing_do_not_dilute_the_means():
    found = results({"a": "p", "b": "p"})
    devices = found.devices.with_columns(
        updates=pl.Series([1, 0]), valid=pl.Series([1, 0]), trust=pl.Series([1.0, 0.5])
    )
    assert [row[:4] for row in Overview(replace(found, devices=devices)).pay().rows] == [
        ("honest", "1", "1 of 1 (100.0%)", "1.00"),
        ("took no part", "1", "0 of 0", "0.50"),
    ]


@pytest.mark.parametrize(
    ("simulated", "expected"),
    [
        (True, [("missed", 2), ("unlucky", 1)]),
        (False, [("caught", 3), ("sleeper", 2), ("missed", 1), ("unlucky", 1)]),
    ],
)
def test_the_exceptions_are_the_wrong_verdicts_or_else_the_refusals(simulated, expected):
    exceptions = Overview(results(MIXED, simulated=simulated)).exceptions
    assert exceptions.select("identity", "unexpected").rows() == expected


def test_the_last_of_many_devices_is_reported_if_it_is_the_exception(page):
    text = page(results({f"{n:08}": "pp" for n in range(1_512)} | {"unlucky": "pr"}))
    assert "1 honest device had an update refused" in text
    assert re.search(r">unlucky<.*>1 of 2<.*>&lt;b&gt;<", text)


def test_a_run_with_no_refusal_draws_no_flat_chart(page):
    text = page(results({"a": "pp", "b": "pp"}, simulated=False))
    assert re.findall(r'alt="(.*?)"', text) == ["Seconds of each stage"]


def test_the_gates_reasons_are_explained():
    given = {*FAULTS, *rubric.REASONS.values(), *rubric.PAIRS.values()}
    assert given <= (REASONS | PRESENTATION.reasons()).keys()


def test_only_a_wide_table_folds_its_heads(capsys):
    print_table(["name", "honest updates paid"], [["a", "1"]])
    print_table(["name", "honest updates paid"], [["a" * 90, "1"]])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == ["name", "honest", "updates", "paid"]
    assert lines[2:5] == [["honest"], ["updates"], ["name", "paid"]]
