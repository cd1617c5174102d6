import os
import zipfile

import pytest

from fedauth.data import files, read_recordings
from fedauth.data.files import list_files
from fedauth.errors import InputError
from tests.data.walks import plain, save, zipped


def test_a_folder_is_listed_with_its_zips_and_without_litter(tmp_path):
    for name in ("day10.csv", "day2.csv", ".DS_Store", "__MACOSX/day2.csv"):
        save(tmp_path / name, "")
    zipped(tmp_path / "day3.zip", {"a\\b.csv": "", "._b.csv": ""})
    (tmp_path / "loop").symlink_to(tmp_path)
    names = [str(file.name) for file in list_files(tmp_path)]
    assert names == ["day2.csv", "day3/a/b.csv", "day10.csv"]


def test_a_huge_file_is_refused_unread(tmp_path):
    os.truncate(path := save(tmp_path / "walk.csv", ""), 3 * files.GIB)
    with pytest.raises(InputError, match=r"3\.0 GiB, over the limit of 2 GiB"):
        read_recordings(path)


@pytest.mark.parametrize("limit", ["LARGEST_RECORDING", "LARGEST_ARCHIVE"])
def test_a_small_zip_that_unpacks_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 100_000)
    path = zipped(tmp_path / "walk.zip", {"walk.csv": "\n" * 100_001})
    assert path.stat().st_size < 1000
    with pytest.raises(InputError, match="over the limit"):
        read_recordings(path)


def test_damaged_zips(tmp_path):
    sound = zipped(tmp_path / "sound.zip", {"walk.csv": plain()}, zipfile.ZIP_STORED).read_bytes()
    for name, content in {"cut": sound[:-50], "altered": sound.replace(b"4.98,", b"4.99,")}.items():
        with pytest.raises(InputError, match="damaged or encrypted zip"):
            read_recordings(save(tmp_path / f"{name}.zip", content))


@pytest.mark.parametrize(
    ("members", "compression", "cause"),
    [
        ({"walk.csv": "x"}, zipfile.ZIP_BZIP2, "deflate"),
        ({"walk.zip": "x"}, zipfile.ZIP_STORED, "holds another zip"),
        ({"walk.json": "x"}, zipfile.ZIP_STORED, r"no \.csv"),
    ],
)
def test_zips_that_cannot_be_used(tmp_path, members, compression, cause):
    with pytest.raises(InputError, match=cause):
        read_recordings(zipped(tmp_path / "walk.zip", members, compression))
