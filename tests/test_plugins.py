import sys
from pathlib import Path

import pytest

from fedauth import plugins
from fedauth.errors import InputError
from fedauth.federation.defenses import DEFENSES, Defense


def load(spelling):
    return plugins.load(spelling, DEFENSES, Defense)


def test_options_are_read_and_checked():
    assert load("krum(tolerate=0.2, clip=3)").model_dump() == {"tolerate": 0.2, "clip": 3}


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("crumb", "unknown defense 'crumb'; use one of poq"),
        ("krum(tolerate=2)", "tolerate = 2"),
        ("krum(tolerates=0.1)", "did you mean tolerate"),
        ("krum(0.1)", "write options as"),
        ("absent.py:Rule", "no such file"),
    ],
)
def test_bad_spellings_name_their_cause(spelling, cause):
    with pytest.raises(InputError, match=cause):
        load(spelling)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("class Mine: pass", "Mine is not a subclass of .*Defense"),
        (
            "from fedauth.federation.defenses import Defense as Mine",
            "not a complete Defense: it lacks aggregate",
        ),
        ("x = 1", "defines nothing named Mine"),
        ("x = 1\n1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("raise SystemExit", "line 1: SystemExit"),
    ],
)
def test_a_users_file_must_hold_a_defense(tmp_path, code, cause):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(InputError, match=cause):
        load(f"{tmp_path}/mine.py:Mine")


def test_only_files_are_anchored():
    assert plugins.anchor("a.py:B(c=1)", Path("grids")) == "grids/a.py:B(c=1)"
    assert plugins.anchor("krum", Path("grids")) == "krum"


def test_files_are_found_in_options_too(tmp_path):
    (inner := tmp_path / "inner.py").touch()
    settings = {"a": {"b": f'outer.py:A(inner="{inner}:B")'}, "c": "text(with brackets)", "d": 1}
    assert plugins.sources(settings) == {Path("outer.py"), inner}


def test_a_copy_stands_in_under_the_originals_name(tmp_path, monkeypatch):
    monkeypatch.setattr(plugins, "_copies", {})
    monkeypatch.setattr(sys, "path", [*sys.path])
    (copy := tmp_path / "mine.py").write_text("import beside\n1 / beside.ZERO")
    (tmp_path / "beside.py").write_text("ZERO = 0")
    (tmp_path / "unused.py").touch()
    assert [*plugins.modules(copy)] == ["mine.py", "beside.py"]
    plugins.use_copies({Path("far/mine.py"): copy})
    assert plugins.fingerprints({"": "far/mine.py:A"}) == plugins.fingerprints({"": f"{copy}:A"})
    with pytest.raises(InputError, match=r"^far/mine\.py, line 2: ZeroDivisionError"):
        load("far/mine.py:Mine")


def files_that_import_late(folder, **sizes):
    for name, size in sizes.items():
        (folder / name).mkdir()
        (folder / name / "next_door.py").write_text(f"SIZE = {size}")
        (folder / name / "mine.py").write_text(
            "def size():\n    from next_door import SIZE\n    return SIZE"
        )
    return {name: f"{folder / name}/mine.py:size" for name in sizes}


def test_an_import_inside_a_function_finds_its_own_files_neighbour(tmp_path):
    files = files_that_import_late(tmp_path, a=1, b=2)
    assert [plugins.user_object(files[name])() for name in "abab"] == [1, 2, 1, 2]
    (tmp_path / "b/next_door.py").write_text("SIZE = 30")
    assert plugins.user_object(files["b"])() == 30


def test_one_run_cannot_have_two_modules_of_one_name(tmp_path):
    files = files_that_import_late(tmp_path, a=1, b=2, c=1)
    assert len(plugins.fingerprints({"task": files["a"], "attack": files["c"]})) == 2
    with pytest.raises(InputError, match="both imported as next_door; rename one"):
        plugins.fingerprints({"task": files["a"], "attack": files["b"]})


def test_one_files_neighbour_does_not_hide_a_library_from_another(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text("import colorsys")
    (tmp_path / "a/colorsys.py").write_text("MINE = True")
    found = [plugins.user_object(f"{tmp_path / name}/mine.py:colorsys") for name in "ab"]
    assert [hasattr(module, "MINE") for module in found] == [True, False]
