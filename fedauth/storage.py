"""Files that are written whole or not at all, and that say what they are."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from fedauth.errors import InputError, StorageError

Arrays = Mapping[str, NDArray[Any]]


def write_atomically(
    path: Path, content: bytes, *, private: bool = False, durable: bool = True
) -> None:
    """Replace `path` in one step.

    A private file is readable by its owner alone, and a durable one survives a power cut.
    """
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    mode = 0o600 if private else 0o666
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                if durable:
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error


def make_folder(path: Path) -> None:
    """Create a folder, and any above it."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(f"cannot create {path}: {error.strerror}") from error


@contextmanager
def locked(path: Path, *, wait: float = 0) -> Iterator[None]:
    """Hold the lock file `path`, waiting up to `wait` seconds. A killed holder releases it."""
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        raise StorageError(f"{path.parent} is in use by another process") from None
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class Format:
    """A kind of stored file, such as `Format("profile", 1)`: JSON, or arrays with a header."""

    kind: str
    version: int

    def write_json(self, path: Path, fields: Mapping[str, Any], *, private: bool = False) -> None:
        text = json.dumps(self._stamp(fields), indent=1, allow_nan=False)
        write_atomically(path, f"{text}\n".encode(), private=private)

    def read_json(self, path: Path) -> dict[str, Any]:
        with self._reading(path):
            return self._check(path, json.loads(path.read_bytes()))

    def write_arrays(
        self, path: Path, arrays: Arrays, fields: Mapping[str, Any], *, private: bool = False
    ) -> None:
        write_atomically(path, self.encode(arrays, fields), private=private)

    def encode(self, arrays: Arrays, fields: Mapping[str, Any]) -> bytes:
        """Return the file that `write_arrays` writes. Equal content gives equal bytes."""
        if "__metadata__" in arrays:  # safetensors would write it, and then not read the file
            raise InputError("an array cannot be called __metadata__")
        header = {"fedauth": json.dumps(self._stamp(fields), allow_nan=False)}
        contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
        return safetensors.numpy.save(contiguous, header)

    def digest(self, arrays: Arrays, fields: Mapping[str, Any]) -> bytes:
        """Return the SHA-256 of that file."""
        return hashlib.sha256(self.encode(arrays, fields)).digest()

    def read_arrays(self, path: Path) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
        with self._reading(path), safetensors.safe_open(path, "numpy") as file:
            fields = self._check(path, json.loads((file.metadata() or {}).get("fedauth", "{}")))
            return {name: file.get_tensor(name) for name in file.keys()}, fields  # noqa: SIM118

    def _stamp(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {"format": self.version, "kind": self.kind, **fields}

    def _check(self, path: Path, stored: object) -> dict[str, Any]:
        if not isinstance(stored, dict) or stored.pop("kind", None) != self.kind:
            raise InputError(f"{path}: not a fedauth {self.kind} file")
        if (version := stored.pop("format", None)) != self.version:
            raise InputError(
                f"{path}: {self.kind} format {version}, but this fedauth reads format "
                f"{self.version}; upgrade fedauth"
            )
        return stored

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise InputError(f"{path}: no such file") from None
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror or error}") from error
        except (ValueError, safetensors.SafetensorError) as error:
            raise InputError(f"{path}: damaged, or not a fedauth {self.kind} file") from error


MODEL_FILE = "model.safetensors"  # in a run directory
MODEL = Format("model", 1)
"""A model's weights. Its digest is the model's hash, on the chain and in a profile."""
