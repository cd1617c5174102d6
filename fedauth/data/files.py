"""The files of a folder or a zip, seen alike, with the limits on their size."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from fedauth.errors import InputError


@dataclass(frozen=True)
class File:
    """A file on disk or in a zip, which any thread may read."""

    name: PurePosixPath
    """Its path below the folder or zip that was opened."""
    size: int
    """Bytes, once unpacked."""
    stamp: int
    """Changes when the content does: the checksum in a zip, the modification time on disk."""
    path: Path
    archive: zipfile.ZipFile | None = None

    def __str__(self) -> str:
        return str(self.path)

    def read(self, size: int = -1) -> bytes:
        with _reading(self.path), self._open() as stream:
            return stream.read(size)

    def _open(self) -> IO[bytes]:
        return self.archive.open(str(self.name)) if self.archive else self.path.open("rb")


def list_files(path: Path) -> list[File]:
    """List a folder, a zip or a single file, without what file managers leave behind."""
    with _reading(path):
        if path.is_dir():
            files = [_on_disk(found, path) for found in path.rglob("*") if found.is_file()]
        elif path.suffix.lower() == ".zip":
            archive = zipfile.ZipFile(path)
            files = [
                File(PurePosixPath(e.filename), e.file_size, e.CRC, path / e.filename, archive)
                for e in archive.infolist()
                if not e.is_dir()
            ]
        else:
            return [_on_disk(path, path.parent)]
    return sorted((file for file in files if not _hidden(file.name)), key=lambda file: file.name)


def fingerprint(files: Iterable[File]) -> str:
    listing = "\n".join(f"{file.name} {file.size} {file.stamp}" for file in files)
    return hashlib.sha256(listing.encode()).hexdigest()


def _on_disk(path: Path, root: Path) -> File:
    status = path.stat()
    name = PurePosixPath(path.relative_to(root).as_posix())
    return File(name, status.st_size, status.st_mtime_ns, path)


def _hidden(name: PurePosixPath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.parts)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: a damaged or encrypted zip; export or copy it again") from error
