import json
import stat

import pytest

from fedauth.errors import InputError
from fedauth.identity import read_secret, vault, write_secret
from fedauth.storage import Format

NOTE = Format("note", 1)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(vault, "SCRYPT_COST", 2)
    write_secret(tmp_path / "note", NOTE, b"the content", "password")
    return tmp_path / "note"


def test_a_secret_is_private_and_comes_back(tmp_path):
    write_secret(path := tmp_path / "note", NOTE, b"the content", "pässword")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert b"the content".hex() not in path.read_text()
    assert read_secret(path, NOTE, "pässword") == b"the content"


def test_a_wrong_or_empty_password_is_refused(path):
    with pytest.raises(InputError, match="wrong password"):
        read_secret(path, NOTE, "guess")
    with pytest.raises(InputError, match="password is empty"):
        write_secret(path, NOTE, b"", "")


@pytest.mark.parametrize(
    "change", [{"sealed": "00" * 27}, {"nonce": ""}, {"salt": None}, {"kind": "other"}]
)
def test_an_altered_file_is_refused(path, change):
    stored = json.loads(path.read_text()) | change
    path.write_text(json.dumps(stored))
    with pytest.raises(InputError, match="altered"):
        read_secret(path, Format(stored["kind"], 1), "password")


def test_a_password_is_the_same_however_its_accents_are_composed(path):
    write_secret(path, NOTE, b"the content", "caf\u00e9")
    assert read_secret(path, NOTE, "cafe\u0301") == b"the content"
    with pytest.raises(InputError, match="not valid UTF-8"):
        write_secret(path, NOTE, b"", "caf\udce9")  # Latin-1, as os.environ decodes it
