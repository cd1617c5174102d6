"""Where a round's local models wait, since thousands of them do not fit in memory."""

import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

import numpy as np

from fedauth.errors import StorageError
from fedauth.federation.weights import Shapes, shapes_of
from fedauth.storage import Arrays

_Value = TypeVar("_Value")


class Spool(Mapping[str, Arrays]):
    """Weights by their sender, in a file with no name, which even a kill cannot leave behind.

    Any thread may read them.
    """

    def __init__(self, folder: Path) -> None:
        self._file, self._lock = TemporaryFile(dir=folder), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.clear()

    def clear(self) -> None:
        """Forget the weights. The next ones overwrite them, which is far quicker than new pages."""
        self._end, self._places = 0, dict[str, tuple[int, Shapes]]()

    def __setitem__(self, sender: str, weights: Arrays) -> None:
        with self._lock:
            self._places[sender] = self._file.seek(self._end), shapes_of(weights)
            try:
                for array in weights.values():
                    self._end += self._file.write(array.ravel().data)
                self._file.flush()
            except OSError as error:
                raise StorageError(f"cannot hold the round's updates: {error.strerror}") from error

    def __getitem__(self, sender: str) -> Arrays:
        start, shapes = self._places[sender]
        weights = {name: np.empty(shape, dtype) for name, (shape, dtype) in shapes.items()}
        with self._lock:
            self._file.seek(start)
            for array in weights.values():
                self._file.readinto(array.ravel().data)
        return weights

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._places))

    def __len__(self) -> int:
        return len(self._places)


class Lookup(Mapping[str, _Value]):
    """Values by their sender, each made when it is asked for."""

    def __init__(self, senders: Iterable[str], make: Callable[[str], _Value]) -> None:
        self._senders, self._make = dict.fromkeys(senders), make

    def __getitem__(self, sender: str) -> _Value:
        if sender not in self._senders:
            raise KeyError(sender)
        return self._make(sender)

    def __contains__(self, sender: object) -> bool:
        return sender in self._senders

    def __iter__(self) -> Iterator[str]:
        return iter(self._senders)

    def __len__(self) -> int:
        return len(self._senders)
