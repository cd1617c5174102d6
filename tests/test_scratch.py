import tempfile

from fedauth.scratch import remove_shared_folder, scratch_folder, shared_folder


def test_a_shared_folder_lasts_while_anyone_holds_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with shared_folder("a") as first:
        with shared_folder("a") as second, shared_folder("b") as other:
            assert first == second != other
            assert first.stat().st_mode & 0o777 == 0o700
        with scratch_folder():
            assert (first.exists(), other.exists()) == (True, False)
    remove_shared_folder("a")
    assert not [*tmp_path.iterdir()]
