"""Values and files in Ray's object store, which sends each to a node when that first asks."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

from fedauth.errors import InputError
from fedauth.plugins import blaming
from fedauth.storage import locked

_Piece = list[tuple[str, bytes]]  # parts of files, by their names
_PIECE = 32 * 2**20  # bytes, so that no process holds a data set of many gigabytes at once
_FOREVER = -1


class Shipped[Value]:
    """Call it on any node for a copy of the value. The store's own arrays are read-only."""

    def __init__(self, value: Value) -> None:
        import ray

        with blaming("the task or its data cannot be sent to Ray's workers"):
            self._reference: Any = ray.put(value)

    def __call__(self) -> Value:
        import ray

        try:
            value: Value = ray.get(self._reference)
        except ray.exceptions.RaySystemError as error:
            node = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
            raise InputError(
                f"the Ray node {node} cannot load the task: {error.client_exc}; "
                "install there what your files import"
            ) from None
        return deepcopy(value)

    def __deepcopy__(self, memo: object) -> Self:
        return self


@dataclass(frozen=True)
class Parcel:
    """A file or a folder, with whatever goes beside it."""

    label: str
    name: str
    pieces: Sequence[Shipped[_Piece]]

    @classmethod
    def of(cls, name: str, files: Mapping[str, Path]) -> Self:
        """Pack files under their paths below the copy's folder. `name` is one, or a folder."""
        return cls(uuid4().hex, name, [*map(Shipped, _pieces(files.items()))])

    @classmethod
    def of_path(cls, path: Path) -> Self:
        name = path.absolute().name if path.name not in {"", ".."} else path.resolve().name
        return cls.of(name, dict(_walk(name, path)))

    def unpack(self, scratch: Path) -> Path:
        """Return the copy in a node's scratch folder. The first process to ask writes it."""
        folder, draft = scratch / self.label, scratch / f"{self.label}.draft"
        with locked(scratch / f"{self.label}.lock", wait=_FOREVER):
            if not folder.exists():
                shutil.rmtree(draft, ignore_errors=True)  # of a worker that died
                draft.mkdir()
                for name, content in (part for piece in self.pieces for part in piece()):
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    with (draft / name).open("ab") as file:
                        file.write(content)
                draft.rename(folder)
        return folder / self.name


def _pieces(files: Iterable[tuple[str, Path]]) -> Iterator[_Piece]:
    piece, size = _Piece(), 0
    for name, path in files:
        piece.append((name, b""))  # or an empty file would be lost
        with path.open("rb") as file:
            for content in iter(partial(file.read, _PIECE), b""):
                piece.append((name, content))
                if (size := size + len(content)) >= _PIECE:
                    yield piece
                    piece, size = _Piece(), 0
    yield piece


def _walk(name: str, path: Path, above: tuple[Path, ...] = ()) -> Iterator[tuple[str, Path]]:
    """Hidden files stay at home. Links are followed, except one that leads back up."""
    if path.is_file():
        yield name, path
    elif path.is_dir() and not any(folder.is_relative_to(path.resolve()) for folder in above):
        for inner in path.iterdir():
            if not inner.name.startswith("."):
                yield from _walk(f"{name}/{inner.name}", inner, (*above, path.resolve()))
