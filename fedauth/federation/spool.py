"""Where a round's local models wait, since thousands of them do not fit in memory."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, cast

import numpy as np

from fedauth.errors import StorageError
from fedauth.federation.weights import Shapes, shapes_of
from fedauth.storage import Arrays


class Spool(Mapping[str, Arrays]):
    """Weights by their sender, in a file with no name, which even a kill cannot leave behind.

    Any thread may read them.
    """

    def __init__(self, folder: Path) -> None:
        self._file = _File(TemporaryFile(dir=folder))  # noqa: SIM115
        self.clear()

    def clear(self) -> None:
        """Forget the weights. The next ones overwrite them, which is far quicker than new pages."""
        self._end, self._places = 0, dict[str, tuple[int, Shapes]]()

    def reader(self, sender: str) -> Callable[[], Arrays]:
        """Return what reads a sender's weights. A forked worker can be sent it in their place."""
        return partial(self._file.read, *self._places[sender])

    def __setitem__(self, sender: str, weights: Arrays) -> None:
        self._places[sender] = self._end, shapes_of(weights)
        self._end = self._file.write(self._end, weights)

    def __getitem__(self, sender: str) -> Arrays:
        return self.reader(sender)()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._places))

    def __len__(self) -> int:
        return len(self._places)


class _File:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = cast(BufferedIOBase, file), threading.Lock()
        weakref.finalize(self, file.close)

    def write(self, start: int, weights: Arrays) -> int:
        """Return where the weights end."""
        with self._lock:
            try:
                self._file.seek(start)
                self._file.writelines(array.ravel().data for array in weights.values())
                self._file.flush()
            except OSError as error:
                raise StorageError(f"cannot hold the round's updates: {error.strerror}") from error
            return self._file.tell()

    def read(self, start: int, shapes: Shapes) -> Arrays:
        weights = {name: np.empty(shape, dtype) for name, (shape, dtype) in shapes.items()}
        with self._lock:
            self._file.seek(start)
            for array in weights.values():
                self._file.readinto(array.ravel().data)
        return weights

    def __reduce__(self) -> tuple[Callable[[Path], _File], tuple[Path]]:
        """Workers are forked only on Linux, where even a file with no name has a path."""
        return _reopened, (Path(f"/proc/{os.getpid()}/fd/{self._file.fileno()}"),)


def _reopened(path: Path) -> _File:
    return _File(path.open("rb"))


class Lookup[Value](Mapping[str, Value]):
    """Values by their sender, each made when it is asked for."""

    def __init__(self, senders: Iterable[str], make: Callable[[str], Value]) -> None:
        self._senders, self._make = dict.fromkeys(senders), make

    def __getitem__(self, sender: str) -> Value:
        if sender not in self._senders:
            raise KeyError(sender)
        return self._make(sender)

    def __contains__(self, sender: object) -> bool:
        return sender in self._senders

    def __iter__(self) -> Iterator[str]:
        return iter(self._senders)

    def __len__(self) -> int:
        return len(self._senders)
