"""Taking a run directory for one's own, without ever overwriting another run."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedauth import plugins
from fedauth.errors import InputError, LedgerError
from fedauth.ledger.directory import CHAIN_FILE, LOCATION_FILE, LOCK_FILE
from fedauth.ledger.seed import SEED_FILE
from fedauth.manifest import SETTINGS_FILE
from fedauth.settings import flatten
from fedauth.storage import Format, locked, make_folder

INVITATION_FOLDER = "invitation"
_SETTINGS = Format("settings", 1)
# What `chain deploy` leaves.
_OF_A_CONTRACT = (CHAIN_FILE, LOCATION_FILE, SEED_FILE, INVITATION_FOLDER, LOCK_FILE)
_FREE_TO_CHANGE = {"workers", "engine", "data"}  # the data may move, but not change


def require_free(directory: Path, *, resume: bool) -> None:
    """Raise unless a run may start in `directory`, or carry on there."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; choose a folder with --out")
    if (directory / SETTINGS_FILE).exists():
        if not resume:
            raise InputError(f"{directory} holds a run; choose another --out, or add --resume")
    elif directory.exists() and any(not _is_harmless(path) for path in directory.iterdir()):
        lacking = f", and has no {SETTINGS_FILE} to resume from" * resume
        raise InputError(f"{directory} is not empty{lacking}; choose another folder with --out")


@contextmanager
def claim(
    directory: Path, settings: Mapping[str, Any], defaults: Mapping[str, Any], *, resume: bool
) -> Iterator[None]:
    """Lock the directory, and hold a resumed run to the settings that it began with.

    A setting that its file does not mention had the value in `defaults`.
    """
    require_free(directory, resume=resume)
    make_folder(directory)
    with _removed_if_unused(directory), locked(directory / LOCK_FILE):
        require_free(directory, resume=resume)  # another process may have been quicker
        for draft in directory.rglob(".*.draft"):
            draft.unlink()
        if (directory / SETTINGS_FILE).exists():
            before, now = (
                {**defaults, **flatten(each)} for each in (read_settings(directory), settings)
            )
            for key in ["task", *sorted((before.keys() | now.keys()) - _FREE_TO_CHANGE)]:
                if _wherever(before.get(key)) != _wherever(now.get(key)):
                    raise InputError(
                        f"{directory} began with {key} = {before.get(key)!r}, not "
                        f"{now.get(key)!r}; a resumed run keeps those in its {SETTINGS_FILE}"
                    )
        yield


def write_settings(directory: Path, settings: Mapping[str, Any]) -> None:
    """Mark the directory as holding a run."""
    _SETTINGS.write_json(directory / SETTINGS_FILE, settings)


def read_settings(directory: Path) -> dict[str, Any]:
    return _SETTINGS.read_json(directory / SETTINGS_FILE)


@contextmanager
def _removed_if_unused(directory: Path) -> Iterator[None]:
    try:
        yield
    except InputError, LedgerError:
        if [path.name for path in directory.iterdir()] == [LOCK_FILE]:
            shutil.rmtree(directory)
        raise


def _wherever(value: Any) -> Any:
    """A user's file may move. Its fingerprint shows any change."""
    return plugins.with_source(value, "") if plugins.source(value) else value


def _is_harmless(path: Path) -> bool:
    return path.name.startswith(_OF_A_CONTRACT) or path.match(".*.draft")
