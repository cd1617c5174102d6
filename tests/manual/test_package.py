"""The sdist, the wheel that is built from it, and the three main jobs on an installed copy."""

import os
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from tests.manual.pages import ROOT
from tests.simulation.small import FLAGS

pytestmark = pytest.mark.slow


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*arguments):
    return run(sys.executable, "-m", "pip", *arguments)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder, tools = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("tools")
    pip("install", "--no-compile", "--target", tools, "hatchling")
    build = sys.executable, "-m", "hatchling", "build", "--directory", folder, "--target"
    environment = os.environ | {"PYTHONPATH": str(tools)}
    run(*build, "sdist", cwd=ROOT, env=environment)
    [sdist] = folder.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        ours = [member for member in archive if member.isfile()]
        archive.extractall(folder, ours, filter="data")
    source = folder / sdist.name.removesuffix(".tar.gz")
    run(*build, "wheel", cwd=source, env=environment)
    [wheel] = folder.glob("*.whl")
    return {member.name.partition("/")[2] for member in ours}, wheel


def test_the_archives_hold_the_sources_and_nothing_else(dist):
    in_sdist, wheel = dist
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    sources = {name for name in listed.splitlines() if (ROOT / name).exists()}
    assert not sorted(in_sdist - sources - {"PKG-INFO"})[:5], "hatch reads only the top .gitignore"
    with zipfile.ZipFile(wheel) as archive:
        in_wheel = {name for name in archive.namelist() if name.startswith("fedauth/")}
    in_wheel = {name.replace("fedauth/simulations/", "simulations/") for name in in_wheel}
    assert in_wheel == {name for name in sources if name.startswith(("fedauth/", "simulations/"))}


def test_an_installed_copy_does_the_three_jobs(dist, tmp_path):
    venv.create(home := tmp_path / "venv", symlinks=True)
    pip("--python", home / "bin/python", "install", "--no-deps", dist[1])
    # This lends it our dependencies, but not the checkout: Python reads no .pth file through one.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "FEDAUTH"))}

    def installed(program, *arguments):
        return run(home / "bin" / program, *arguments, cwd=tmp_path, env=environment)

    path = installed("python", "-c", "import sys; print(*sys.path, sep='\\n')").splitlines()
    assert ROOT not in map(Path, path)

    installed("fedauth", "examples", "my_attack", "my_defense")
    scenario = "impersonation", *FLAGS, "--out", "run", "--set", "defense=my_defense.py:ShortOnly"
    assert "contract 0x" in installed("fedauth", "chain", "deploy", *scenario)
    assert "equal error rate" in installed("fedauth", "simulate", *scenario)
    changes = "seed=1", "attack=my_attack.py:Rewind", "attackers=0.5", "defense=poq"
    one_cell = [word for change in changes for word in ("--set", change)]
    table = installed("fedauth", "experiment", "quick", *FLAGS, *one_cell, "--workers", "1")
    assert "50% (2 of 4)" in table
    assert all((tmp_path / folder / "report.html").exists() for folder in ("run", "runs/quick"))
