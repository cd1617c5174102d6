"""People's windows and features, worked out once and kept in a scratch folder.

The folder lies outside the run directory, which must hold no owner's windows. Processes can share
it, and a population of any size streams from it.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fedauth.arrays import Floats
from fedauth.auth.features import Features, extract, usable_windows
from fedauth.auth.settings import ModelSettings
from fedauth.data import DataSet
from fedauth.errors import StorageError
from fedauth.simulation.roles import split_in_time
from fedauth.simulation.usage import Usage
from fedauth.storage import Format, locked, write_atomically

Part = Literal["earlier", "later"]
_FEATURES = Format("features", 1)
_PREFIX = "fedauth-scratch-"


class Windows(NamedTuple):
    """One person's usable windows, each part (n, 150, 9)."""

    earlier: Floats
    later: Floats
    visits: int

    @property
    def all(self) -> Floats:
        return np.concatenate([self.earlier, self.later])


class Store:
    """Reads a data set through a model's settings. Any thread may use it."""

    def __init__(
        self, data: DataSet, settings: ModelSettings, scratch: Path, usage: Usage | None = None
    ) -> None:
        """With `usage`, the earlier windows are only those that the collection policy captures."""
        self.data, self.settings, self.scratch, self.usage = data, settings, scratch, usage
        self.windows = lru_cache(maxsize=64)(self._cut)

    def shelve(self, person: str, part: Part) -> "Shelved":
        """Work out a person's features, unless some process already has."""
        view = self.settings.model_dump_json(exclude={"branches"}) + repr(self.usage or "")
        return self.keep(
            f"{self.data.fingerprint} {view} {person} {part}",
            lambda: extract(getattr(self.windows(person), part), self.settings),
        )

    def keep(self, name: str, make: Callable[[], Features]) -> "Shelved":
        """Shelve any features, under a name that says all that they depend on."""
        shelved = Shelved(self.scratch / hashlib.sha256(name.encode()).hexdigest())
        if not shelved.path.exists():
            write_atomically(shelved.path, _FEATURES.encode(vars(make()), {}), durable=False)
        return shelved

    def _cut(self, person: str) -> Windows:
        recordings = self.data.recordings(person)
        first, last = split_in_time(recordings)
        captured = self.usage.captures(person, first) if self.usage else first
        earlier, later = (usable_windows(part, self.settings) for part in (captured, last))
        return Windows(earlier, later, len({recording.visit for recording in recordings}))


@dataclass(frozen=True)
class Shelved:
    """Features on disk."""

    path: Path

    def load(self) -> Features:
        return _load(self.path)


@lru_cache(maxsize=64)
def _load(path: Path) -> Features:
    return Features(**_FEATURES.read_arrays(path)[0])


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a private folder and remove it afterwards, along with any that a killed run left."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/lock"):
        with suppress(OSError, StorageError):
            if (lock.parent / "ready").exists():  # or else its owner is about to take the lock
                with locked(lock):
                    shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as name, locked(Path(name) / "lock"):
        (Path(name) / "ready").touch()
        yield Path(name)
