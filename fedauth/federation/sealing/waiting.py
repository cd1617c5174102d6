"""The paid updates, or the requester's shares of them, that wait for the rest of their groups."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fedauth.errors import DamagedFileError
from fedauth.sharing.ring import Ring
from fedauth.storage import read_file, write_atomically


@dataclass(frozen=True)
class Waiting:
    """A file for each. Its last word makes them all add up to its length, which shows damage."""

    folder: Path
    durable: bool = True

    def put(self, identity: str, number: int, values: Ring) -> None:
        check = np.subtract(len(values) + 1, values.sum(keepdims=True))
        content = b"".join([values.data, check.data])
        write_atomically(self._path(identity, number), content, private=True, durable=self.durable)

    def get(self, identity: str, number: int) -> Ring:
        content = read_file(path := self._path(identity, number))
        words = np.frombuffer(content, np.uint64, len(content) // 8)
        if len(content) % 8 or not len(words) or words.sum() != len(words):
            raise DamagedFileError(path, "its checksum does not match")
        return words[:-1]

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, identity: str, number: int) -> Path:
        return self.folder / identity[:2] / f"{identity}-{number}"
