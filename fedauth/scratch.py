"""A private folder for what a run works out on its way, which even a kill does not leave behind."""

import hashlib
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fedauth.errors import StorageError
from fedauth.storage import locked

_PREFIX = "fedauth-scratch-"
_DYING = 10  # seconds that a killed process may keep its locks


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder and remove it afterwards, along with any that a killed run left."""
    _remove_abandoned()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name, locked(Path(name) / "lock"):
        (Path(name) / "ready").touch()
        yield Path(name)


@contextmanager
def shared_folder(secret: str) -> Iterator[Path]:
    """Yield the private folder of this machine's processes that know `secret`.

    It outlives any one of them. Once none holds it, it counts as left by a killed run.
    """
    import fcntl  # clusters run only where there is one

    (folder := _shared(secret)).mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        (folder / "ready").touch()
        _remove_abandoned()
        yield folder


def remove_shared_folder(secret: str) -> None:
    """Remove that folder, as soon as the processes that hold it have ended."""
    _remove(_shared(secret), wait=_DYING)


def _shared(secret: str) -> Path:
    """Its name on one machine tells nobody what to put in its place on another."""
    name = hashlib.sha256(f"{secret} {socket.gethostname()}".encode()).hexdigest()
    return Path(tempfile.gettempdir(), _PREFIX + name[:32])


def _remove_abandoned() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        _remove(folder)


def _remove(folder: Path, wait: float = 0) -> None:
    with suppress(OSError, StorageError):
        if (folder / "ready").exists():  # or else its owner is about to take the lock
            with locked(folder / "lock", wait=wait):
                shutil.rmtree(folder)
