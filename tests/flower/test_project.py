import io
import os
import re
import zipfile
from pathlib import Path

import pytest
from flwr.cli.build import build_fab_from_disk

import fedauth as package
from fedauth.errors import InputError
from fedauth.flower.run_config import RunConfig
from fedauth.simulation.scenario import Scenario
from fedauth.tasks.registry import task_class
from tests.flower.projects import run_config

TASK = """
from fedauth.tasks.classification import Classification
from sizes import WIDTHS

class Mine(Classification):
    widths: tuple[int, ...] = WIDTHS
    note: str = ""
"""


def read(project, **overrides):
    return RunConfig.read(run_config(Path(project)) | overrides, Path(project).absolute())


@pytest.mark.parametrize("task", ["motion", "classification"])
def test_a_project_has_the_settings_of_simulate_and_declares_them_all(fedauth, task):
    assert fedauth("new", "my-app", "--task", task, "--set", "privacy.group=2").status == 0
    asked = {"task": task, "privacy.group": 2}
    assert Scenario.parse(read("my-app").settings()) == Scenario.parse(asked)
    declared = run_config(Path("my-app")).keys()
    kind = task_class(task)
    assert {*kind.names(), "attack", "incentives.bond"} - kind.requester_only <= declared


def test_a_users_code_is_copied_with_its_neighbours_and_only_code_is_bundled(fedauth):
    Path("mine.py").write_text(TASK)
    Path("sizes.py").write_text("WIDTHS = (4, 4)\n")
    Path("table.csv").touch()
    note = 'a "quoted" \\ é 🙂'
    options = "--set", "widths=[8, 2]", "--set", f"note={note}", "--data", "table.csv"
    assert fedauth("new", "my-app", "--task", "mine.py:Mine", *options).status == 0
    Path("mine.py").unlink()
    Path("sizes.py").unlink()
    task = Scenario.parse(read("my-app").settings()).load_task()
    assert (task.widths, task.note, task.data) == ((8, 2), note, str(Path("table.csv").resolve()))

    for private in "key.json", "task.toml", "my_app/labels.json":
        Path("my-app", private).write_text("")
    with zipfile.ZipFile(io.BytesIO(build_fab_from_disk(Path("my-app")))) as bundle:
        names = {Path(name).name for name in bundle.namelist()} - {"CONTENT", "pyproject.toml"}
    assert names == {"__init__.py", "client_app.py", "server_app.py", "mine.py", "sizes.py"}


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ("my_app", "cannot name a Flower app"),
        ("1st", "cannot name a Flower app"),
        ("taken", "is not an empty folder"),
        ("my-app --task nothing", "unknown task"),
        ("my-app --task missing.py:Mine", "no such file"),
        ("my-app --set round=3", "did you mean rounds"),
        ("my-app --set defense=nothing", "unknown defense"),
        ("my-app --set engine=ray", "leave out engine"),
    ],
)
def test_a_bad_request_writes_nothing(fedauth, words, fault):
    Path("taken").mkdir()
    Path("taken/README.md").write_text("mine")
    finished = fedauth("new", *words.split())
    assert (finished.status, fault in finished.err) == (2, True), finished.err
    assert [*map(str, sorted(Path().rglob("*")))] == ["taken", "taken/README.md"]


def test_a_project_may_have_the_name_of_its_data(fedauth):
    assert fedauth("new", "digits", "--task", "classification", "--data", "digits").status == 0
    assert read("digits").settings()["data"] == "digits"


def test_paths_start_at_the_project_wherever_the_superlink_runs(fedauth, tmp_path):
    fedauth("new", "my-app", "--task", "classification")
    Path("my-app/table.csv").touch()
    config = read("my-app", data="table.csv")
    assert config.settings()["data"] == str(tmp_path / "my-app/table.csv")
    assert config.path("runs/1") == tmp_path / "my-app/runs/1"
    Path("my-app").rename("moved")
    with pytest.raises(InputError, match=r"project-folder = .* is no folder"):
        read("moved").path("runs/1")


def test_the_offline_script_has_every_switch_that_fedauth_sets(fedauth):
    fedauth("new", "my-app", "--task", "classification")
    exported = re.findall(r"export (\w+)=(\d)", Path("my-app/offline.sh").read_text())
    switches = re.findall(r"\b(?:FLWR|RAY)_\w+", Path(package.__file__).read_text())
    assert dict(exported) == {name: os.environ[name] for name in switches}
