"""Users' own tasks, and the built-in one, through the command line."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_wine

from fedauth.app.directory import read_settings, write_settings
from fedauth.examples import copy_example
from fedauth.simulation.run import simulate
from fedauth.simulation.scenario import load_scenario
from fedauth.storage import MODEL
from tests.simulation.small import digits

SMALL = "--devices", 4, "--rounds", 3, "--set", "workers=1"
HEAD = """
import numpy as np, torch
from torch import nn
from fedauth.tasks.classification import Classification, Dataset
X, Y = np.random.default_rng(0).normal(size=(200, 4)), np.arange(200) % 2
class Mine(Classification):
    def load_data(self, source): return X + Y[:, None], Y
"""


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summary(run):
    return json.loads(Path(run, "summary.json").read_text())


def test_a_stopped_run_resumes_and_is_audited_only_with_the_code_that_its_user_names(fedauth):
    copy_example("my_cnn", Path())
    task = "my_cnn.py:SmallCnn"
    options = {"task": task, "keep_updates": True, "attack": "backdoor", "attackers": 0.5}
    whole = simulate(digits(**options, workers=3), Path("whole")).summary

    def stop(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(digits(**options), Path("run"), progress=stop)
    refused = fedauth("simulate", "--resume", "--out", "run")
    assert (refused.status, "name it with --task" in refused.err) == (2, True)
    Path("moved").mkdir()
    task = f"{shutil.move('my_cnn.py', 'moved')}:SmallCnn"
    assert fedauth("simulate", "--resume", "--out", "run", "--task", task).status == 0
    assert summary("run")["model_sha256"] == whole["model_sha256"]

    Path("my_cnn.py").write_text("open('ran', 'w')")
    assert "the settings, and quality unchecked" in fedauth("audit", "run").out
    assert fedauth("report", "run").status == 0
    assert not Path("ran").exists()
    assert "every MAE, verdict and aggregate" in fedauth("audit", "run", "--task", task).out
    with Path("moved/my_cnn.py").open("a") as file:
        file.write("# changed\n")
    changed = fedauth("audit", "run", "--task", task)
    assert (changed.status, "the task's code" in changed.err) == (1, True)


@pytest.mark.parametrize(
    "smuggled",
    [
        {"task": 'classification(model.kind="net.py:f")'},
        {"task": 'classification(model.kind="mlp")', "model": {"kind": "net.py:f"}},
        {"task": 'classification(defense="poq")', "defense": "net.py:f"},
    ],
)
def test_stored_settings_cannot_smuggle_code_in_behind_a_tasks_options(fedauth, smuggled):
    simulate(digits(rounds=1), Path("run"))
    Path("run/summary.json").unlink()
    Path("net.py").write_text("open('ran', 'w')")
    write_settings(Path("run"), read_settings(Path("run")) | smuggled)
    for named in [], ["--task", "classification"]:
        assert fedauth("simulate", "--resume", "--out", "run", *named).status == 2
        assert "could hide code" in fedauth("audit", "run", *named).out
    assert not Path("ran").exists()


def test_a_module_beside_the_task_is_its_own_and_counts_as_its_code(fedauth):
    for folder, width in {"a": 3, "b": 5}.items():
        Path(folder).mkdir()
        Path(folder, "widths.py").write_text(f"WIDTH = {width}")
        Path(folder, "mine.py").write_text(f"from widths import WIDTH{HEAD}    width: int = WIDTH")
    assert [digits(task=f"{folder}/mine.py:Mine").width for folder in "ab"] == [3, 5]
    simulate(digits(task="a/mine.py:Mine", rounds=1), Path("run"))
    Path("a/widths.py").write_text("WIDTH = 3  # changed")
    resumed = fedauth("simulate", "--resume", "--out", "run", "--task", "a/mine.py:Mine")
    assert "began with fingerprints.task" in resumed.err


def test_chance_in_evaluation_and_leftover_gradients_change_nothing(fedauth):
    Path("mine.py").write_text(f"""{HEAD}
    def network(self, schema):
        net = nn.Linear(4, 2)
        net.register_forward_hook(lambda _, x, y: nn.functional.dropout(y, 0.2))
        return net
    def fit(self, network, batches):
        for x, y in batches:
            self.loss(network(x), y).backward()
        torch.optim.SGD(network.parameters(), 0.01).step()
    """)
    one, three = (
        simulate(digits(task="mine.py:Mine", workers=n, keep_updates=True), Path(str(n))).summary
        for n in (1, 3)
    )
    assert (one["model_sha256"], one["accuracy"]) == (three["model_sha256"], three["accuracy"])
    assert fedauth("audit", "3", "--task", "mine.py:Mine").status == 0


def test_a_class_flip_on_a_regression_with_little_of_the_class():
    copy_example("my_regression", Path())
    attack = {"attack": "class-flip", "attackers": 0.8, "partition.alpha": 0.05}
    scenario = digits(task="my_regression.py:Diabetes", devices=10, rounds=1, **attack)
    assert simulate(scenario, Path("run")).updates["attacking"].sum() < 8


def test_a_defense_whose_model_diverges_ranks_last(fedauth):
    copy_example("my_regression", Path())
    grid = 'attack = ["gaussian(scale=1e15)", "none"]\nattackers = 0.5\ndefense = ["none", "poq"]'
    Path("grid.toml").write_text(
        f'task = "my_regression.py:Diabetes"\ndevices = 4\nrounds = 3\n{grid}'
    )
    assert fedauth("experiment", "grid.toml", "--workers", 1, "--out", "out").status == 0
    worst = Path("out/results.md").read_text().partition("Worst cases")[2].split("\n\n")[2]
    assert "| none | 2 | gaussian(scale=1e15) |" in worst.splitlines()[-1]


def test_a_grid_with_a_broken_task_is_refused_before_any_cell(fedauth):
    Path("mine.py").write_text(f"{HEAD}    def network(self, schema): return nn.Linear(5, 2)")
    Path("grid.toml").write_text("seed = [1, 2]\ndevices = 4")
    run = fedauth("experiment", "grid.toml", "--task", "mine.py:Mine", "--out", "out")
    assert (run.status, "inputs of shape (4,)" in run.err, Path("out").exists()) == (2, True, False)


def test_batchnorms_statistics_are_learnt():
    simulate(digits(**{"model.kind": "cnn"}), Path("run"))
    model, _ = MODEL.read_arrays(Path("run/model.safetensors"))
    assert not np.allclose(model["3.running_var"], 1, atol=0.2)


def test_a_model_from_a_file_a_table_with_text_and_a_natural_partition(fedauth):
    Path("net.py").write_text("from torch import nn\ndef linear(s, k): return nn.Linear(s[0], k)")
    rng, labels = np.random.default_rng(0), np.tile(["yes", "no"], 150)
    income = 1e5 + 1e4 * rng.normal(size=300)
    colours = np.where(labels == "yes", "red", rng.choice(["blue", "green"], 300))
    table = {"Income": income, "colour": colours, "Bank": np.arange(300) // 60, "paid": labels}
    pl.DataFrame(table).write_csv("t.csv", separator=";", decimal_comma=True)
    settings = (
        "label=paid",
        "model.kind=net.py:linear",
        "partition.kind=natural",
        "partition.by=bank",
    )
    flags = [part for setting in settings for part in ("--set", setting)]
    run = fedauth(
        "simulate",
        "--task",
        "classification",
        "--data",
        "t.csv",
        "--rounds",
        4,
        *flags,
        "--out",
        "r",
    )
    assert run.status == 0, run.err
    assert [summary("r")[key] for key in ("task", "devices", "accuracy")] == [
        "classification",
        5,
        1,
    ]
    assert "net.py:linear" in fedauth("audit", "r").out
    named = fedauth("audit", "r", "--task", 'classification(model.kind="net.py:linear")')
    assert "checked      the settings" in named.out


def test_a_finished_model_predicts_from_inputs_as_they_were_loaded():
    copy_example("my_classifier", Path())
    scenario = load_scenario(None, {"task": "my_classifier.py:Wine", "devices": 3, "rounds": 4})
    simulate(scenario, Path("run"))
    x, y = load_wine(return_X_y=True)
    assert np.mean(scenario.load_task().predictions(Path("run"), x) == y) > 0.9


def test_tokens_tied_weights_and_frozen_layers():
    Path("mine.py").write_text(f"""{HEAD}
    def load_data(self, source): return np.c_[Y, 2 + np.arange(200) % 3], np.array(["a", "b"])[Y]
    def network(self, schema):
        first, again, frozen = nn.Linear(8, 8), nn.Linear(8, 8), nn.Embedding(5, 4)
        frozen.requires_grad_(False)
        again.weight = first.weight
        return nn.Sequential(frozen, nn.Flatten(), first, again, nn.Linear(8, 2))
    """)
    scenario = digits(task="mine.py:Mine", defense="none")
    assert simulate(scenario, Path("run")).summary["accuracy"] == 1
    simulate(scenario.replace({"rounds": 1}), Path("short"))
    late, early = (MODEL.read_arrays(Path(n, "model.safetensors"))[0] for n in ("run", "short"))
    assert np.array_equal(late["0.weight"], early["0.weight"])
    assert "3.weight" not in late


def test_a_grid_compares_tasks_and_takes_columns_and_labels(fedauth):
    for name in "my_classifier", "my_regression":
        copy_example(name, Path())
    Path("grid.toml").write_text("""
        task = ["my_classifier.py:Wine", "my_regression.py:Diabetes"]
        devices = 4
        rounds = 6
        attack = "backdoor"
        attackers = [0, 0.5]
        defense = ["oracle", "none"]
        report.labels = { none = "FedAvg" }
        [[part]]
        [[part]]
        central = true
        defense = "none"
    """)
    run = fedauth("experiment", "grid.toml", "--workers", 1, "--out", "out")
    assert run.status == 0, run.err
    tables = Path("out/results.md").read_text()
    assert ("accuracy" in tables, "mean absolute error" in tables) == (True, True)
    cells = pl.read_csv("out/results.csv").filter(attackers=0.5, defense="none", data="Wine")
    assert cells["attack_success"].min() > 0.5
    columns = "--columns", "defense,accuracy", "--label", "accuracy=Top-1"
    assert fedauth("report", "out", *columns).status == 0
    table = Path("out/tables/results-accuracy.tex").read_text()
    assert ("{}defense & Top-1 \\\\" in table, "{}FedAvg & " in table) == (True, True)
    figures = {path.stem[3:]: path.read_bytes() for path in Path("out/figures").glob("*.pdf")}
    for start in "top-1-backdoor", "attack-success", "who-was-paid", "by-round":
        assert any(name.startswith(start) for name in figures)
    assert not any(b"/Type3" in content for content in figures.values())
    assert "choose from data" in fedauth("report", "out", "--columns", "eer").err


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("import absent_module", "No module named 'absent_module'"),
        ("Mine = 3", "not a subclass"),
        ("    rounds: int = 3", "set it in `defaults`"),
        ("    def load_data(self, source): return 1 / 0", "mine.py, line 8: ZeroDivisionError"),
        ("    def load_data(self): return X, Y", "Mine.load_data: TypeError"),
        ("    def load_data(self, source): return X", "must return a Dataset"),
        ("    def load_data(self, source): return X, Y[1:]", "a row for each example"),
        ("    def load_data(self, source): return X, 0 * Y", "only one class"),
        ("    def load_data(self, source): return X, X[:, 0]", "subclass Regression"),
        ("    def load_data(self, source): return X * [1, 1, np.nan, 1], Y", "NaN or infinity"),
        ("    def load_data(self, source): return X.astype(str), Y", "not all numbers"),
        ("    def load_data(self, source): return X[:15], Y[:15]", "too few examples for 4"),
        ("    def load_data(self, source): return 1e12 * X, Y", "training diverges"),
        ("    def load_data(self, _): return X, np.array(['a', None] * 100)", "no label"),
        ("    defaults = {'round': 3}", "did you mean rounds"),
        ("    def errors(self, out, y): return (out.argmax(1) != y) * 1.0", "Mine.errors"),
        ("    def network(self, schema): return None", "not a Module"),
        ("    def network(self, schema): return nn.ReLU()", "no parameters"),
        ("    def network(self, schema): return nn.Linear(5, 2)", "inputs of shape (4,)"),
        ("    def network(self, schema): return nn.Linear(4, 1)", "one for each of 2"),
        ("    def fit(self, network, batches): pass", "leaves every parameter"),
        ("    def split(self, *_): return [[0, 1]] * 3", "3 shares, for 4 devices"),
        ("    def measure(self, *_): return {'f1': 1}", "gives no 'accuracy'"),
        ("    def measure(self, *_): return {'accuracy': 'x'}", "Mine.measure: ValueError"),
    ],
)
def test_a_broken_task_gives_one_line_before_any_work(fedauth, code, cause):
    Path("mine.py").write_text(f"{HEAD}{code}\n")
    run = fedauth("simulate", "--task", "mine.py:Mine", *SMALL, "--out", "run")
    assert (run.status, run.err.count("\n"), cause in run.err) == (2, 1, True), run.err
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--task", "clasification"], "unknown task"),
        (["--set", "partition.alfa=1"], "did you mean partition.alpha"),
        (["--set", "ronuds=1"], "did you mean rounds"),
        (["--set", "roles.strangers=1"], "unknown setting"),
        (["--set", "validation=x.csv"], "only for a real task's file"),
        (["--set", "partition.kind=natural"], "needs partition.by"),
        (["--set", "model.kind=resnet"], "use mlp, cnn or"),
        (["--devices", 1000], "too few examples for 1000 devices"),
        (["--data", "mnist"], "fedauth data fetch mnist"),
    ],
)
def test_bad_settings_give_one_line(fedauth, monkeypatch, arguments, cause):
    monkeypatch.setenv("FEDAUTH_CACHE_DIR", "empty")
    run = fedauth("simulate", "--task", "classification", *arguments, "--out", "run")
    assert (run.status, run.err.count("\n"), cause in run.err) == (2, 1, True), run.err
