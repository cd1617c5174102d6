import json
import shutil

import polars as pl
import pytest

from fedauth.app.results import Results
from fedauth.examples import FOLDER
from fedauth.ledger.directory import open_ledger
from fedauth.simulation.run import simulate
from tests.cli.test_audit import forge_table, forging
from tests.simulation.small import digits

BONDED = {
    "attack": "free-rider",
    "attackers": 0.34,
    "updates": "open",
    "incentives": {
        "round_reward": 0.006,
        "cost": 0.0002,
        "bond": 0.05,
        "bond_up_front": True,
        "forgiven": 1,
    },
}


@pytest.fixture(scope="module")
def bonded(tmp_path_factory):
    simulate(digits(**BONDED), out := tmp_path_factory.mktemp("bonded"))
    return out


def test_free_riders_lose_their_bond_and_are_out_and_workers_pay_their_costs(bonded):
    results = Results.read(bonded)
    devices, summary = results.devices, results.summary
    assert (devices["gas"] > 21_000).all()
    assert devices["fees_ether"].to_list() == pytest.approx([*devices["gas"] * 1e-9])
    for device in devices.iter_rows(named=True):
        found = device["updates"], device["worked"], device["profit_ether"] + device["fees_ether"]
        assert found == pytest.approx((2, 0, -0.05) if device["attacker"] else (4, 4, 0.0032))
    assert summary["profit"]["honest"] == pytest.approx(0.0032, abs=1e-4)
    assert summary["profit"]["attackers"] == pytest.approx(-0.05, abs=1e-4)
    assert summary["forfeit_rate"] == pytest.approx({"all": 1 / 3, "honest": 0, "attackers": 1})
    with open_ledger(bonded) as ledger:
        assert summary["gas"] == ledger.costs().total.gas


def test_later_withdrawals_leave_the_audit_of_gas_alone(bonded, fedauth, tmp_path):
    run = shutil.copytree(bonded, tmp_path / "run")
    assert fedauth("chain", "withdraw", run).status == 0
    assert "gas, forfeits and profits" in fedauth("audit", run).out
    assert fedauth("report", run).status == 0
    assert "Profit (ETH each)" in (run / "report.html").read_text()


def in_devices(**changes):
    return lambda run: forge_table(run, "devices.csv", lambda t: t.with_columns(**changes))


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (in_devices(profit_ether=1.0), "its profit in devices.csv does not add up"),
        (in_devices(forfeited_ether=0.0), "devices.csv differs from the chain"),
        (in_devices(worked=pl.lit("many")), "does not give the rounds worked"),
        (forging("summary.json", lambda s: s.update(gas=1)), "gives gas as 1"),
        (forging("summary.json", lambda s: s["profit"].update(honest=1.0)), "profit.honest as 1.0"),
    ],
    ids=range(5),
)
def test_the_audit_finds_forged_money(bonded, fedauth, tmp_path, forge, cause):
    forge(run := shutil.copytree(bonded, tmp_path / "run"))
    assert cause in fedauth("audit", run).err


def test_a_users_rule_pays_sealed_updates_and_runs_only_where_it_is_named(fedauth, tmp_path):
    rule, run = shutil.copy(FOLDER / "examples/my_reward.py", tmp_path), tmp_path / "run"
    (tmp_path / "own.toml").write_text(
        'task = "classification"\ndevices = 4\nrounds = 2\nworkers = 1\n'
        'incentives = { rule = "my_reward.py:Podium(bonus=0.25)", round_reward = 4 }'
    )
    assert fedauth("simulate", tmp_path / "own.toml", "--out", run).status == 0
    results, settings = Results.read(run), json.loads((run / "settings.json").read_text())
    assert results.summary["updates"] == "sealed"
    assert set(results.updates["reward_ether"]) == {0.5, 0.75}
    assert "incentives.rule" in settings["fingerprints"]

    checked = "weights, against the reward rule"
    assert checked in fedauth("audit", run, "--rule", f"{rule}:Podium(bonus=0.25)").out
    assert "the reward rule gives" in fedauth("audit", run, "--rule", f"{rule}:Podium").err
    (tmp_path / "my_reward.py").write_text("raise SystemExit('it ran')")
    assert "name it with --rule" in fedauth("audit", run).out
    assert "name it with --set incentives.rule" in fedauth("simulate", "--resume", "--out", run).err


def test_an_experiment_tables_each_strategys_profit_under_each_rule(fedauth, tmp_path):
    shutil.copy(FOLDER / "examples/my_reward.py", tmp_path)
    (tmp_path / "grid.toml").write_text(
        'task = "classification"\ndevices = 4\nrounds = 1\nupdates = "open"\n'
        'attack = "none"\nattackers = 0.5\nincentives.round_reward = 4\nincentives.cost = 0.25\n'
        'incentives.rule = ["equal", "my_reward.py:Podium(bonus=0)"]'
    )
    run = fedauth("experiment", tmp_path / "grid.toml", "--workers", 1, "--out", tmp_path / "out")
    assert run.out.count("profit of") == 2
    assert [*pl.read_csv(tmp_path / "out/results.csv")["profit_honest"]] == [0.75, 0.25]
    assert "| none | 0.75000 | 0.25000 |" in (tmp_path / "out/results.md").read_text()


def test_eight_identities_on_one_devices_data_earn_about_as_much_as_one(tmp_path):
    shared = {"attack": "copycat(source='recordings')", "attackers": 0.5, "updates": "open"}
    # Batches this small make updates differ too much to count as copies.
    settings = {"training.batch_size": 8, "incentives.rule": "contribution", "devices": 16}
    summary = simulate(digits(rounds=3, **shared, **settings), tmp_path).summary
    assert summary["paid_rate"]["attackers"] > 0.5
    assert 8 * summary["earned"]["attackers"] < 1.5 * summary["earned"]["honest"]
