import pytest

from fedauth.data import open_data_set
from fedauth.data.fetch import fetch
from fedauth.errors import InputError


def test_a_set_is_downloaded_once_and_then_known_by_name(mirror):
    with pytest.raises(InputError, match="run: fedauth data fetch motionsense"):
        open_data_set("motionsense", people=0, seed=0)
    assert mirror.requests == 0
    reports = []
    path = fetch("motionsense", progress=lambda *report: reports.append(report))
    assert path.read_bytes() == mirror.body
    assert reports[-1] == (len(mirror.body),) * 2
    assert fetch("motionsense") == path
    assert mirror.requests == 1
    assert open_data_set("motionsense", people=0, seed=0).people == ("01", "02")


@pytest.mark.parametrize(
    ("fault", "value", "cause"),
    [
        ("status", 404, "404"),
        ("length", 10**6, "broke off"),
        ("length", 10**12, "over the limit"),
        ("body", b"<html>Please log in</html>", "not the motionsense data set"),
    ],
)
def test_a_bad_download_leaves_nothing_behind(mirror, tmp_path, fault, value, cause):
    setattr(mirror, fault, value)
    with pytest.raises(InputError, match=cause):
        fetch("motionsense")
    assert not list((tmp_path / "cache").iterdir())


def test_the_wrong_set_and_an_unknown_name(mirror):
    with pytest.raises(InputError, match="not the hapt data set"):
        fetch("hapt")
    with pytest.raises(InputError, match="choose from motionsense, hapt"):
        fetch("hmog")


def test_the_command_prints_the_path_and_whom_to_cite(mirror, fedauth, tmp_path):
    finished = fedauth("data", "fetch", "motionsense", "--url", mirror.url)
    assert (finished.status, finished.out) == (0, f"{tmp_path / 'cache' / 'motionsense.zip'}\n")
    assert "Malekzadeh" in finished.err
