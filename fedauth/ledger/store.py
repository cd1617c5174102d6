"""The SQLite file behind the in-process chain. A block is saved whole or not at all."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from eth.db.backends.base import BaseDB

from fedauth.errors import InputError, LedgerError, StorageError

APPLICATION_ID = int.from_bytes(b"FEDA")
VERSION = 1
TABLES = {
    "nodes": "key BLOB PRIMARY KEY, value BLOB",  # py-evm's blocks and tries
    "transactions": "block INTEGER PRIMARY KEY, hash BLOB UNIQUE, signed BLOB",
    "logs": "block INTEGER, position INTEGER, address TEXT, topics BLOB, data BLOB, "
    "PRIMARY KEY (block, position)",
}
# The failures that are the disk's or another process's, not the file's.
_SURROUNDINGS = tuple(
    f"SQLITE_{name}" for name in ("BUSY", "CANTOPEN", "FULL", "IOERR", "READONLY")
)


class DamagedChainError(LedgerError):
    """A file is not what fedauth saved."""


class BlockStore(BaseDB):
    """py-evm's key-value store, beside tables of the signed transactions and their logs."""

    def __init__(self, path: Path | None) -> None:
        self.name = str(path or "the temporary chain")
        with self._reporting():
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            # Without a name, SQLite keeps what outgrows its cache in a file that it deletes.
            self._connection = sqlite3.connect(
                path or "", timeout=30, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def run(self, statement: str, *values: object) -> Iterator[Any]:
        """Run a statement, and yield its rows."""
        with self._reporting():
            yield from self._connection.execute(statement, values)

    def insert(self, table: str, *values: object) -> None:
        self._connection.execute(
            f"INSERT INTO {table} VALUES (?{',?' * (len(values) - 1)})", values
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other processes out, and save all of the changes or none."""
        with self._reporting(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """See one state of the file, whatever other processes write meanwhile."""
        with self._reporting(), self._connection:
            self._connection.execute("BEGIN")
            yield

    def digest(self, table: str) -> bytes:
        """Return a hash of a table's rows."""
        digest = hashlib.sha256()
        for row in self.run(f"SELECT * FROM {table} ORDER BY 1, 2"):
            digest.update(repr(row).encode())
        return digest.digest()

    def close(self) -> None:
        self._connection.close()

    def __getitem__(self, key: bytes) -> bytes:
        for (value,) in self.run("SELECT value FROM nodes WHERE key = ?", key):
            return bytes(value)
        raise KeyError(key)

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._connection.execute("REPLACE INTO nodes VALUES (?, ?)", (key, value))

    def __delitem__(self, key: bytes) -> None:
        if not self._connection.execute("DELETE FROM nodes WHERE key = ?", (key,)).rowcount:
            raise KeyError(key)

    def _exists(self, key: bytes) -> bool:
        return any(self.run("SELECT 1 FROM nodes WHERE key = ?", key))

    def _prepare(self) -> None:
        execute = self._connection.execute
        if not execute("SELECT 1 FROM sqlite_schema").fetchone():
            execute("PRAGMA journal_mode = WAL")
            with self.writing():
                execute(f"PRAGMA application_id = {APPLICATION_ID}")
                execute(f"PRAGMA user_version = {VERSION}")
                for table, columns in TABLES.items():
                    execute(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
        if execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
            raise DamagedChainError(f"{self.name}: damaged, or not a fedauth chain")
        if (version := execute("PRAGMA user_version").fetchone()[0]) != VERSION:
            raise InputError(
                f"{self.name}: chain format {version}, but this fedauth reads format {VERSION}"
            )

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(f"cannot use {self.name}: {error.strerror}") from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # it may quote the damage
            if getattr(error, "sqlite_errorname", "").startswith(_SURROUNDINGS):
                raise StorageError(f"cannot use {self.name}: {error}") from error
            raise DamagedChainError(f"{self.name}: damaged, or not a fedauth chain") from error
