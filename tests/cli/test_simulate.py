import json
import re
import subprocess
import sys

import polars as pl
import pytest

from fedauth.data import open_data_set
from fedauth.data.convert import CHANNEL_NAMES
from tests.simulation.small import FLAGS


def test_a_run_prints_its_results_and_leaves_a_whole_directory(fedauth, tmp_path):
    (tmp_path / "s.toml").write_text('attack = "sign-flip"\nattackers = 0.5\nseed = 9\n')
    out = tmp_path / "run"
    run = fedauth("simulate", tmp_path / "s.toml", *FLAGS, "--seed", 2, "--out", out)
    assert run.status == 0
    assert "4 devices, 3 rounds on synthetic data" in run.out
    assert re.search(r"attackers +2 +0 of 6 \(0\.0%\) +0\.00 +0\.0000", run.out)

    summary = json.loads((out / "summary.json").read_text())
    public = {"format": 1, "synthetic": True, "devices": 4, "attackers": 2, "rounds": 3, "seed": 2}
    assert summary.items() >= public.items()
    assert summary["paid_rate"].items() >= {"honest": 1, "attackers": 0}.items()
    assert 0 <= summary["eer"] < 0.5
    assert summary["balanced_accuracy"] == (summary["tpr"] + summary["tnr"]) / 2
    assert summary["seconds"]["total"] >= summary["seconds"]["stages"]["train"] > 0
    for path in [*out.glob("*.csv"), out / "report.html"]:
        assert "synthetic" in path.read_text(), path
    page = (out / "report.html").read_text()
    assert page.count('src="data:image/svg') == page.count("src=")
    drawn = {"Error trade-off", "Pay by round", "Trust at the end", "Earnings (ETH)"}
    assert drawn <= set(re.findall(r'alt="(.*?)"', page))

    (out / "report.html").unlink()
    assert fedauth("report", out).status == 0
    assert (out / "report.html").exists()
    assert fedauth("simulate", "--resume", "--out", out).out == run.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--rounds", "0"], "rounds = '0': input should be greater than or equal to 1"),
        (["--devices", "many"], "devices = 'many': input should be a valid integer"),
        (["--set", "training.batchsize=8"], "did you mean training.batch_size?"),
        (["--set", "rounds"], "write KEY=VALUE"),
        (["--set", "model=3"], "model = 3"),
        (["--attack", "noise"], "needs attackers"),
        (["--attackers", "0.3"], "attackers need an attack"),
        (["--attack", "nose", "--attackers", "0.3"], "unknown attack 'nose'"),
        (["--attack", "noise", "--attackers", "70"], "less than 1"),
        (["--attack", "noise", "--attackers", "0.99"], "leaves none of 12 honest"),
        (["--defense", "krum(tolerate=0.7)"], "Krum needs 19 updates a round"),
        (["--data", "absent.zip"], "absent.zip"),
        (["absent.toml"], "absent.toml: no such file"),
        (["unknown.toml"], "unknown setting 'model.layers'"),
        (["broken.toml"], "broken.toml: not valid TOML"),
        (["--resume"], "--resume needs"),
        (["--attack", "noise", "--attackers", "0.01"], "of 12 devices rounds to none"),
        (["--rpc", "nonsense"], "http"),
        (["deep.toml"], "deep.toml: not valid TOML: it nests"),
        (["dotted.toml"], "dotted.toml: not valid TOML: it nests"),
        (["--set", "seed=" + "[" * 2000 + "]" * 2000], "--set seed: it nests"),
        (["--set", "model" + ".a" * 2000 + "=1"], "model: it nests"),
        (["--defense", "krum(clip=" + "[" * 2000 + ")"], "write options"),
        (["--seed", "9" * 40], "less than"),
        (["--set", "seed=" + "9" * 5000], "--set seed"),
        (["--set", "seed=0x" + "9" * 5000], "--set seed"),
        (["--set", "roles.background=100000000"], "less than or equal to 1000"),
        (["--set", "collection.apps=" + "9" * 40], "at most 2,147,483,647"),
        (["--set", "training.clip=1e300"], "at most 3.4e+38"),
        (["--set", "deadline=1e30"], "less than or equal"),
        (["--defense", f"flanders(window={'9' * 40})"], "at most 2,147,483,647"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    fedauth, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "unknown.toml").write_text("[model]\nlayers = 3\n")
    (tmp_path / "broken.toml").write_text("rounds = \n")
    (tmp_path / "deep.toml").write_text("rounds = " + "[" * 2000 + "]" * 2000)
    (tmp_path / "dotted.toml").write_text("a." * 1500 + "a = 1")
    run = fedauth("simulate", *arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err
    assert not list(tmp_path.glob("runs/*"))


@pytest.mark.slow
def test_real_people_are_named_with_their_roles_in_the_log_alone(fedauth, tmp_path):
    source, names = open_data_set("synthetic", people=10, seed=3), []
    for number, person in enumerate(source.people):
        names.append(name := f"walker-{number}")
        (tmp_path / "people" / name).mkdir(parents=True)
        for index, recording in enumerate(source.recordings(person)[:4]):
            table = pl.DataFrame(recording.signal, CHANNEL_NAMES, orient="row")
            table = table.with_columns(time=pl.int_range(pl.len()) / 50)
            table.write_csv(tmp_path / "people" / name / f"{index:02}.csv", float_precision=5)
    out = tmp_path / "run"
    run = fedauth("simulate", *FLAGS, "--data", tmp_path / "people", "--out", out)
    assert re.search(r"People as validators: walker-\d, walker-\d\n", run.err), run.err
    assert all(name in run.err for name in names)
    assert not any(b"walker-" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_too_few_people(fedauth, tmp_path, data_dir):
    run = fedauth("simulate", "--data", data_dir / "hapt.zip", "--devices", 27, "--out", tmp_path)
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert "too few people" in run.err


@pytest.mark.parametrize(
    ("name", "more"), [("settings.json", []), ("notes.txt", []), ("notes.txt", ["--resume"])]
)
def test_an_existing_directory_is_never_overwritten(fedauth, tmp_path, name, more):
    (tmp_path / name).write_text("mine")
    assert fedauth("simulate", "--out", tmp_path, *more).status == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_resuming_never_runs_code_that_only_the_directory_names(fedauth, tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    settings = {"format": 1, "kind": "settings", "defense": f"{tmp_path}/trap.py:Trap"}
    (tmp_path / "settings.json").write_text(json.dumps(settings))
    assert "name it with --defense" in fedauth("simulate", "--resume", "--out", tmp_path).err
    assert fedauth("audit", tmp_path).status == 1
    assert not (tmp_path / "sprung").exists()


def test_help_imports_no_heavy_library():
    heavy = "{'torch', 'flwr', 'web3', 'numpy', 'pydantic'}"
    code = f"import sys, fedauth.cli; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
