import json

import polars as pl
import pytest

from fedauth.experiments import runner
from tests.simulation.small import FLAGS

RULE = """
from fedauth.federation.defenses import Defense, Outcome

class Mean(Defense):
    def aggregate(self, round):
        return Outcome(round.updates.mean(axis=0))
"""
GRID = """
attack = "noise"
attackers = [0, 0.5]

[[part]]
defense = ["oracle", "=<b>.py:Mean", "bulyan(tolerate=0.5)"]

[[part]]
central = true
defense = "none"
"""


def test_an_experiment_runs_each_cell_once_and_reports(fedauth, tmp_path, monkeypatch):
    (tmp_path / "=<b>.py").write_text(RULE)
    (tmp_path / "grid.toml").write_text(GRID)
    out, ran, run_cell = tmp_path / "out", [], runner._run_cell
    monkeypatch.setattr(runner, "_run_cell", lambda *cell: ran.append(cell) or run_cell(*cell))

    def experiment():
        ran.clear()
        return fedauth("experiment", tmp_path / "grid.toml", *FLAGS, "--workers", 1, "--out", out)

    first = experiment()
    assert (first.status, len(ran)) == (0, 8)
    assert "50% (2 of 4)" in first.out
    results = pl.read_csv(out / "results.csv")
    assert results["status"].to_list() == ["done", "done", "not applicable"] * 2 + ["done"] * 2
    assert results["paid_attackers"].to_list()[3:5] == [0, 1]
    assert results["defense"][1] == "'=<b>.py:Mean"
    assert "<b>.py" not in (out / "report.html").read_text() + (out / "results.md").read_text()

    assert (experiment().out, len(ran)) == (first.out, 0)
    cell = json.loads((out / "experiment.json").read_text())["cells"][0]["key"]
    (out / f"cells/{cell}.json").write_text('{"format": 1, "kind": "ce')
    (tmp_path / "=<b>.py").write_text(RULE + "# changed\n")
    assert (experiment().status, len(ran)) == (0, 3)

    assert fedauth("report", out).status == 0
    assert next(out.glob("figures/*.pdf")).read_bytes().startswith(b"%PDF")
    assert r"50\% (2 of 4)" in (out / "tables/results.tex").read_text()
    assert set(pl.read_csv(out / "curves.csv")["owners"]) == {2}


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ("rounds = [5, 0]", "rounds = 0"),
        ("seed = []", "the list for seed is empty"),
        ('defense = ["poq", "pog"]', "unknown defense 'pog'"),
        ('data = ["synthetic", "absent"]', "absent"),
        ('incentives.rule = ["equal", "eqal"]', "unknown reward rule 'eqal'"),
        ("central = true", 'add defense = "none"'),
        ("part = 3", "[[part]]"),
        ('engine = ["local", "ray"]', "once for the whole grid"),
        ('engine = "ray"\ndevice = "cuda"', "needs the local engine"),
        (f"seed = {list(range(400))}\nrounds = {list(range(1, 400))}", "the limit is 100,000"),
    ],
    ids=range(10),
)
def test_every_cell_is_checked_before_any_runs(fedauth, tmp_path, grid, cause):
    (tmp_path / "grid.toml").write_text(grid)
    run = fedauth("experiment", tmp_path / "grid.toml", "--out", tmp_path / "out")
    assert run.status == 2
    assert cause in run.err
    assert not (tmp_path / "out").exists()


def test_a_cell_that_cannot_run_does_not_stop_the_others(fedauth, tmp_path):
    (tmp_path / "grid.toml").write_text(
        'attack = "none"\nattackers = [0.9, 0.5]\ndefense = "oracle"'
    )
    fedauth("experiment", tmp_path / "grid.toml", *FLAGS, "--workers", 1, "--out", tmp_path / "out")
    results = pl.read_csv(tmp_path / "out/results.csv").select("status", "paid_honest")
    assert results.rows() == [
        ("failed: attackers = 0.9 leaves none of 4 honest", None),
        ("done", 1),
    ]


def test_another_directory_is_never_overwritten(fedauth, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert fedauth("experiment", "quick", "--out", tmp_path).status == 2
    assert fedauth("report", tmp_path).status == 2
    assert (tmp_path / "report.html").read_text() == "mine"
