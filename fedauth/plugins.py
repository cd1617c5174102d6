"""Attacks and defenses by name: `krum`, `noise(strength=0.3)` or `my_rule.py:MyRule`."""

import inspect
import re
import runpy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from fedauth.errors import InputError
from fedauth.settings import Settings

Plugin = TypeVar("Plugin", bound=Settings)
_SPELLING = re.compile(r"(?:(?P<file>.+\.py):)?(?P<name>[\w-]+)\s*(?:\((?P<options>.*)\))?")


def load(spelling: str, built_in: Mapping[str, type[Plugin]], base: type[Any]) -> Plugin:
    """Return the plugin that `spelling` names. A user's file is run, like any Python script."""
    kind = base.__name__.lower()
    match = _SPELLING.fullmatch(spelling.strip())
    if not match or not (match["file"] or match["name"] in built_in):
        raise InputError(
            f"unknown {kind} {spelling!r}; use one of {', '.join(built_in)}, or file.py:Class"
        )
    name = match["name"]
    found: type[Plugin] = _run(Path(match["file"]), name, base) if match["file"] else built_in[name]
    try:
        return found.parse(tomllib.loads(f"options = {{{match['options'] or ''}}}")["options"])
    except tomllib.TOMLDecodeError:
        raise InputError(f'{spelling}: write options as in name(size=0.5, kind="text")') from None
    except InputError as error:
        raise InputError(f"{kind} {name}: {error}") from None


def source(spelling: str) -> Path | None:
    """Return the user's file that `spelling` names, if it names one."""
    match = _SPELLING.fullmatch(spelling.strip())
    return Path(match["file"]) if match and match["file"] else None


def anchor(spelling: str, folder: Path) -> str:
    """Make a file that `spelling` names relative to `folder`, as a scenario file's paths are."""
    file = source(spelling)
    return f"{folder / file}:{spelling.rpartition('.py:')[2]}" if file else spelling


def _run(file: Path, name: str, base: type[Any]) -> Any:
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    try:
        found = runpy.run_path(str(file)).get(name)
    except Exception as error:
        raise InputError(f"{file}: {type(error).__name__}: {error}") from error
    if not (inspect.isclass(found) and issubclass(found, base)) or inspect.isabstract(found):
        raise InputError(f"{file} defines no complete {base.__name__} class named {name}")
    return found
