"""Tasks, attacks and defenses by name: `krum`, `noise(strength=0.3)` or `my_rule.py:MyRule`."""

import hashlib
import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from fedauth.errors import FedauthError, InputError
from fedauth.neighbours import claim, neighbours
from fedauth.nesting import parse_toml
from fedauth.settings import Settings, flatten

_SPELLING = re.compile(r"(?:(?P<file>.+?\.py):)??(?P<name>[\w-]+)\s*(?:\((?P<options>.*)\))?")


def load[Plugin: Settings](
    spelling: str, built_in: Mapping[str, type[Plugin]], base: type[Any]
) -> Plugin:
    """Return the plugin that `spelling` names. A user's file is run, like any Python script."""
    kind = re.sub(r"\B(?=[A-Z])", " ", base.__name__).lower()
    name, options = split_options(spelling)
    if not (source(name) or name in built_in):
        raise InputError(
            f"unknown {kind} {spelling!r}; use one of {', '.join(built_in)}, or file.py:Class"
        )
    found: type[Plugin] = user_class(name, base) if source(name) else built_in[name]
    try:
        return found.parse(options)
    except InputError as error:
        raise InputError(f"{kind} {name.rpartition(':')[2]}: {error}") from None


def split_options(spelling: str) -> tuple[str, dict[str, Any]]:
    """Turn `name(size=2)` into `name` and `{"size": 2}`."""
    if not (match := _SPELLING.fullmatch(spelling := spelling.strip())):
        return spelling, {}
    try:
        options = parse_toml(f"options = {{{match['options'] or ''}}}")["options"]
    except ValueError:
        raise InputError(f'{spelling}: write options as in name(size=0.5, kind="text")') from None
    return spelling[: match.end("name")], flatten(options)


def source(value: object) -> Path | None:
    """Return the user's file that a setting's value names, if it names one."""
    match = _SPELLING.fullmatch(value.strip()) if isinstance(value, str) else None
    return Path(match["file"]) if match and match["file"] else None


def with_source(spelling: str, file: Path | str) -> str:
    """Return a spelling that names another file in place of its own."""
    return f"{file}:{spelling.partition('.py:')[2]}"


def anchor(value: Any, folder: Path) -> Any:
    """Make a file that a value names relative to `folder`, as a scenario file's paths are."""
    return with_source(value, folder / file) if (file := source(value)) else value


def fingerprints(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the SHA-256 of each user's file that the settings name, by the setting's key."""
    files = {key: source(value) for key, value in flatten(settings).items()}
    found = {key: _fingerprint(file) for key, file in files.items() if file}
    _require_distinct_neighbours(filter(None, files.values()))
    return found


def sources(settings: Mapping[str, Any]) -> set[Path]:
    """Return every user's file that the settings name, in a plugin's options too."""
    found = set()
    for value in flatten(settings).values():
        if file := source(value):
            found.add(file)
        if isinstance(value, str):
            with suppress(InputError):  # any text may have brackets
                found |= {inner for inner in sources(split_options(value)[1]) if inner.is_file()}
    return found


def modules(file: Path) -> dict[str, Path]:
    """Return a user's file and those that it imports from its folder, by their paths there."""
    paths = [resolved := file.resolve(), *_neighbours(file).values()]
    return {path.relative_to(resolved.parent).as_posix(): path for path in paths}


def use_copies(copies: Mapping[Path, Path]) -> None:
    """Read these copies in place of the files that settings name, as another machine must.

    The settings cannot name the copies, since the contract holds a hash of their text.
    """
    _copies.update(copies)
    sys.path += sorted({str(copy.parent) for copy in copies.values()})


def claim_neighbours(file: Path) -> None:
    """Have this process import the modules that a user's file means, whenever it is asked to."""
    with blaming(str(file)):
        claim(_located(file))


def user_class(spelling: str, base: type[Any]) -> Any:
    """Return the subclass of `base` that `file.py:Class` names."""
    found = user_object(spelling)
    if not (inspect.isclass(found) and issubclass(found, base)):
        raise InputError(f"{spelling} is not a subclass of {base.__module__}.{base.__name__}")
    if inspect.isabstract(found):
        missing = ", ".join(sorted(vars(found)["__abstractmethods__"]))
        raise InputError(f"{spelling} is not a complete {base.__name__}: it lacks {missing}")
    return found


def user_object(spelling: str) -> Any:
    """Return whatever `file.py:name` names."""
    file, name = Path(spelling.partition(".py:")[0] + ".py"), spelling.rpartition(":")[2]
    fingerprint = _fingerprint(file)
    claim_neighbours(file)
    if name not in (defined := _run(file, _located(file).resolve(), fingerprint)):
        raise InputError(f"{file} defines nothing named {name}")
    return defined[name]


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever a user's code raises into one line, with the place in her own file."""
    try:
        yield
    except FedauthError:
        raise
    except (Exception, SystemExit) as error:
        frames = reversed(traceback.extract_tb(error.__traceback__))
        own = next((frame for frame in frames if frame.filename in _files_run), None)
        place = f"{_files_run[own.filename]}, line {own.lineno}" if own else culprit
        raise InputError(
            f"{place}: {type(error).__name__}: {' '.join(str(error).split())}"
        ) from error


_files_run: dict[str, Path] = {}  # from a file's name in a traceback to its name in the settings
_copies: dict[Path, Path] = {}


def _located(file: Path) -> Path:
    return _copies.get(file, file)


@cache
def _run(file: Path, resolved: Path, _fingerprint: str) -> dict[str, Any]:
    """Run a file once for each content that it has. As a script does, it imports its neighbours."""
    _files_run[path := str(_located(file))] = file
    sys.path.insert(0, folder := str(resolved.parent))
    try:
        with blaming(str(file)):
            return runpy.run_path(path)
    finally:
        sys.path.remove(folder)
        sys.path += {folder} - {*sys.path}  # for imports that no reading of it shows


def _fingerprint(file: Path) -> str:
    """The SHA-256 of a file, followed by the modules in its folder that it imports."""
    if not _located(file).is_file():
        raise InputError(f"{file}: no such file")
    files = [_located(file), *(path for _, path in sorted(_neighbours(file).items()))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _neighbours(file: Path) -> dict[str, Path]:
    with blaming(str(file)):
        return neighbours(_located(file))


def _require_distinct_neighbours(files: Iterable[Path]) -> None:
    """One run's files are in use at the same time, so a name can stand for only one module."""
    known: dict[str, Path] = {}
    for name, path in (found for file in files for found in _neighbours(file).items()):
        if known.setdefault(name, path).read_bytes() != path.read_bytes():
            raise InputError(f"{known[name]} and {path} are both imported as {name}; rename one")
