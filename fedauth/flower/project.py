"""Writing a Flower app project for a task."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from pydantic import TypeAdapter

from fedauth import plugins
from fedauth.app.agreement import with_task_options
from fedauth.errors import InputError
from fedauth.flower.run_config import RunConfig
from fedauth.settings import Settings, flatten
from fedauth.simulation.rules import load_attack, load_defense
from fedauth.simulation.scenario import Scenario
from fedauth.storage import make_folder, read_file, write_atomically

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,31}")  # as Flower requires
_FLOWERS_CHOICE = {"engine", "device"}


def write_project(folder: Path, changes: Mapping[str, Any]) -> None:
    """Fill a new folder with an app for these settings, and a copy of any code that they name."""
    package = _package_for(folder.resolve().name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and is not an empty folder; choose another name")
    scenario = Scenario.parse(changes := with_task_options(changes))
    load_attack(scenario.attack, scenario.load_task())
    load_defense(scenario.defense)
    settings = _every_setting(scenario)
    if taken := sorted(settings.keys() & RunConfig.names()):
        raise InputError(f"the task's setting {taken[0]} is also a Flower project's; rename it")
    if fixed := sorted(changes.keys() & _FLOWERS_CHOICE):
        raise InputError(f"Flower chooses where its nodes run, so leave out {fixed[0]}")

    chosen = {key: settings[key] for key in ["task", *changes] if settings[key] is not None}
    if chosen.get("data") and (data := Path(chosen["data"])).exists():
        chosen["data"] = str(data.resolve())
    code = _code_of(chosen, package)
    chosen = {key: _moved(value, package) for key, value in chosen.items()}
    defaults = {k: v for k, v in settings.items() if k not in {*chosen, *_FLOWERS_CHOICE}}
    files = _rendered(
        package,
        name=folder.resolve().name,
        folder=str(folder.resolve()),
        task=shlex.quote(chosen["task"]) if plugins.source(scenario.task) else "",
        chosen=chosen,
        defaults=defaults,
    )
    if taken := sorted(map(str, files.keys() & code.keys())):
        raise InputError(f"the project has its own {taken[0]}; rename your file")
    for name, content in (files | code).items():
        make_folder((folder / name).parent)
        write_atomically(folder / name, content)


def _every_setting(scenario: Scenario) -> dict[str, Any]:
    """Unlike a dump, this has those that a contract's hash leaves out at their defaults."""

    def plain(value: Any) -> Any:
        return {k: plain(v) for k, v in value} if isinstance(value, Settings) else value

    task = scenario.load_task()
    own = {name: plain(getattr(task, name)) for name in sorted(Scenario.task_settings(type(task)))}
    return flatten(TypeAdapter(dict[str, Any]).dump_python(plain(scenario) | own, mode="json"))


def _package_for(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot name a Flower app; use up to 32 letters, digits and hyphens, and "
            "start with a letter"
        )
    # Without the ending it could hide a library or a data set, or be a folder that Flower skips.
    return name.lower().replace("-", "_").removesuffix("_app") + "_app"


def _code_of(settings: Mapping[str, Any], package: str) -> dict[Path, bytes]:
    """Return the users' files that the settings name and import, by their place in the project."""
    code: dict[Path, bytes] = {}
    for file in filter(None, map(plugins.source, settings.values())):
        for name, path in plugins.modules(file).items():
            if code.setdefault(Path(package, name), content := read_file(path)) != content:
                raise InputError(f"two different files are called {name}; rename one")
    return code


def _moved(value: Any, package: str) -> Any:
    file = plugins.source(value)
    return plugins.with_source(value, f"{package}/{file.resolve().name}") if file else value


def _rendered(package: str, **values: Any) -> dict[Path, bytes]:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "template"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    environment.filters["toml"] = _toml
    files = {Path(package, "__init__.py"): b""}
    for template in environment.list_templates():
        name = template.removesuffix(".jinja").replace("gitignore", ".gitignore")
        text = environment.get_template(template).render(values, package=package)
        files[Path(package if name.endswith(".py") else "", name)] = text.encode()
    return files


def _toml(value: Any) -> str:
    """JSON's numbers, booleans and strings are TOML's too. A run config's lists are text."""
    written = json.dumps(value, ensure_ascii=False)
    return _toml(written) if isinstance(value, list) else written
