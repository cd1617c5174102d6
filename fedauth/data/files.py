"""The files of a folder or a zip, seen alike, and the limits on their size."""

import functools
import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import cast

from fedauth.errors import InputError

GIB = 1 << 30
LARGEST_RECORDING = 2 * GIB
"""Bytes, once unpacked, of the tables that are read for one person."""
LARGEST_ARCHIVE = 64 * GIB
"""Bytes that one zip may unpack to."""


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip, which any thread may read."""

    name: PurePosixPath
    """Its path below what was opened. A zip in a folder counts as a subfolder."""
    size: int
    """Bytes, once unpacked."""
    stamp: int
    """Changes when the content does: the checksum in a zip, the modification time on disk."""
    path: Path
    member: str | None = None
    """Its name in the zip at `path`."""

    def __str__(self) -> str:
        return str(self.path / self.member if self.member else self.path)

    @property
    def folder(self) -> str:
        return str(Path(str(self)).parent)

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        with _reading(self.path):
            stream = _archive(self.path).open(self.member) if self.member else self.path.open("rb")
            with stream:
                yield cast(io.BufferedIOBase, stream)


def list_files(path: Path) -> list[File]:
    """List a folder, a zip or a single file, without what file managers leave behind."""
    with _reading(path):
        if not path.is_dir():
            files = _members(path, PurePosixPath()) if is_zip(path) else [_on_disk(path, path.name)]
        else:
            files = []
            for found in _walk(path):
                name = PurePosixPath(found.relative_to(path).as_posix())
                zipped = is_zip(found)
                files += (
                    _members(found, name.with_suffix("")) if zipped else [_on_disk(found, name)]
                )
    return sorted(files, key=lambda file: natural_order(str(file.name)))


def is_zip(path: Path | PurePosixPath) -> bool:
    return path.suffix.lower() == ".zip"


def natural_order(name: str) -> str:
    """A sort key that puts day2 before day10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower())


def require(named: Mapping[PurePosixPath, File], name: PurePosixPath, *, beside: File) -> File:
    """Return the file that a data set must have because it has another."""
    if name not in named:
        raise InputError(f"{beside}: {name.name} is missing; download the whole data set")
    return named[name]


def check_size(files: list[File]) -> None:
    """Refuse, before any is read, tables that are too large to hold together."""
    if (size := sum(file.size for file in files)) > LARGEST_RECORDING:
        raise InputError(
            f"{max(files, key=lambda file: file.size)}: the recording unpacks to "
            f"{size / GIB:.1f} GiB, over the limit of {LARGEST_RECORDING // GIB} GiB; split it"
        )


def fingerprint(files: Iterable[File], *settings: object) -> str:
    """A hash that changes with any of the files, or with the settings they are read under."""
    listing = [(str(file.name), file.size, file.stamp) for file in files]
    return hashlib.sha256(ascii([listing, settings]).encode()).hexdigest()


def _walk(folder: Path) -> Iterator[Path]:
    for found in folder.iterdir():
        if _hidden(found.name):
            continue
        if found.is_file():
            yield found
        elif found.is_dir() and not folder.resolve().is_relative_to(found.resolve()):
            yield from _walk(found)  # through links too, except one that leads back up


def _on_disk(path: Path, name: str | PurePosixPath) -> File:
    status = path.stat()
    return File(PurePosixPath(name), status.st_size, status.st_mtime_ns, path)


def _members(path: Path, folder: PurePosixPath) -> list[File]:
    """Python stops unpacking at the size that an entry declares, so the listing can be trusted."""
    with _reading(path):
        entries = _archive(path).infolist()
    if (size := sum(entry.file_size for entry in entries)) > LARGEST_ARCHIVE:
        raise InputError(
            f"{path}: unpacks to {size / GIB:.0f} GiB, over the limit of "
            f"{LARGEST_ARCHIVE // GIB} GiB; unpack the part that you need"
        )
    files = []
    for entry in entries:
        name = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/"))
        if entry.is_dir() or not name.parts or any(map(_hidden, name.parts)):
            continue
        if is_zip(name):
            raise InputError(f"{path}: holds another zip ({name}); unpack the outer one first")
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # Python unpacks the other methods without any bound on memory.
            raise InputError(f"{path}: not compressed the standard way (deflate); unpack it first")
        files.append(File(folder / name, entry.file_size, entry.CRC, path, entry.filename))
    return files


def _archive(path: Path) -> zipfile.ZipFile:
    status = path.stat()
    return _open_archive(path, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(maxsize=8)
def _open_archive(path: Path, _version: object) -> zipfile.ZipFile:
    """Kept open, as reading a large zip's listing again for each of its files is quadratic."""
    return zipfile.ZipFile(path)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: a damaged or encrypted zip; export or copy it again") from error
