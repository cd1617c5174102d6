import errno
import hashlib
import os

import numpy as np
import pytest

from fedauth.errors import InputError, StorageError
from fedauth.storage import Format, locked, write_atomically

THING = Format("thing", 1)


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    write_atomically(tmp_path / "file", b"old")

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        write_atomically(tmp_path / "file", b"new")
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("file", b"old")]


def test_arrays_come_back_and_the_digest_is_the_files(tmp_path):
    path, arrays = tmp_path / "thing", {"a": np.arange(6.0).reshape(2, 3).T}
    THING.write_arrays(path, arrays, {"n": 1}, private=True)
    read, fields = THING.read_arrays(path)
    assert (read["a"].tolist(), fields) == (arrays["a"].tolist(), {"n": 1})
    assert hashlib.sha256(path.read_bytes()).digest() == THING.digest(arrays, {"n": 1})
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 2, "kind": "thing"}', "format 2"),
        ('{"format": 1, "kind": "other"}', "not a fedauth thing"),
        ("[]", "not a fedauth thing"),
        ('{"format": 1, "ki', "damaged"),
    ],
)
def test_other_files_are_refused(tmp_path, content, cause):
    (tmp_path / "thing").write_text(content)
    with pytest.raises(InputError, match=cause):
        THING.read_json(tmp_path / "thing")


def test_a_lock_has_one_holder(tmp_path):
    with locked(tmp_path / "lock"), pytest.raises(StorageError, match="in use"):  # noqa: SIM117
        with locked(tmp_path / "lock"):
            pass
