import numpy as np
import pytest

from fedauth.data import ReadingSettings, open_data_set
from fedauth.data.sources import open_study
from fedauth.data.survey import survey
from fedauth.errors import InputError
from tests.data.walks import (
    G,
    assert_is_the_walk,
    clock,
    measured,
    motionsense_trial,
    text,
    walk,
    zipped,
)


@pytest.fixture
def opened(tmp_path):
    return lambda files: open_data_set(str(zipped(tmp_path / "set.zip", files)), people=0, seed=0)


def labels(recordings):
    return [(recording.visit, recording.moving) for recording in recordings]


def test_motionsense(opened):
    trials = [f"{t}/sub_{n}.csv" for t in ("wlk_15", "sit_5", "jog_9") for n in (2, 10)]
    files = {f"outer/A_DeviceMotion_data/{trial}": motionsense_trial() for trial in trials}
    data_set = opened(files | {"__MACOSX/wlk_15/sub_3.csv": "\0"})
    assert (data_set.name, data_set.people) == ("motionsense", ("02", "10"))
    recordings = data_set.recordings("10")
    assert labels(recordings) == [(0, False), (0, True), (1, True)]
    np.testing.assert_allclose(recordings[0].signal, walk(clock(4)), atol=1e-4)


def hapt_files():
    def rows(values):
        return "".join(" ".join(map(str, row)) + "\n" for row in values)

    values = measured(walk(clock(10)))
    files = {"RawData/labels.txt": ""}
    for run, person in ((1, 1), (19, 10), (20, 10), (21, 10)):
        files[f"RawData/acc_exp{run:02}_user{person:02}.txt"] = rows(values[:, :3] / G)
        files[f"RawData/gyro_exp{run:02}_user{person:02}.txt"] = rows(values[:, 3:])
        spans = [(5, 1, 100), (7, 101, 200), (2, 201, 400)]
        files["RawData/labels.txt"] += rows((run, person, *span) for span in spans)
    return files


def test_hapt(opened):
    recordings = opened(hapt_files()).recordings("10")
    assert labels(recordings) == [(visit, m) for visit in (0, 1, 1) for m in (False, True)]
    assert_is_the_walk(recordings[1:2], clock(10)[200:400])
    np.testing.assert_allclose(recordings[1].signal, walk(clock(10))[200:400], atol=0.1)


@pytest.mark.parametrize("name", ["labels.txt", "gyro_exp20_user10.txt"])
def test_hapt_with_a_file_missing_is_refused_on_opening(opened, name):
    files = hapt_files()
    del files[f"RawData/{name}"]
    with pytest.raises(InputError, match=f"{name} is missing"):
        opened(files)


def test_wisdm(opened):
    files = {}
    for person in (1600, 1601):
        for sensor, axes in (("accel", slice(3)), ("gyro", slice(3, 6))):
            files[f"raw/phone/{sensor}/data_{person}_{sensor}_phone.txt"] = "".join(
                f"{person},{activity},{round((time + start) * 1e9)},{x},{y},{z};\n"
                for activity, start, rate in (("A", 900, 20), ("D", 100, 50), ("M", 102, 20))
                for time in clock(5, rate)
                for x, y, z in measured(walk(np.array([time])))[:, axes]
            )
    recordings = opened(files).recordings("1601")
    assert labels(recordings) == [(0, True), (0, False), (0, None)]
    assert_is_the_walk(recordings[:1], clock(4.96), within=0.2)
    assert_is_the_walk(recordings[1:2])


def test_hmog(opened):
    files = {
        "151985/151985_session_1/Accelerometer.csv": "",  # costs the session, not the person
        "151985/151985_session_1/Gyroscope.csv": "1396226205573,6785000000000,7,0.1,0.2,0.3,0\n",
    }
    for person in (100669, 151985):
        for session, seconds in ((10, 5), (2, 4)):
            times = clock(seconds, 100)
            stamps = [f"1396226205573,{round((6785 + time) * 1e9)},7" for time in times]
            values = np.hsplit(measured(walk(times)), 2)
            for sensor, axes in zip(("Accelerometer", "Gyroscope"), values, strict=True):
                name = f"{person}/{person}_session_{session}/{sensor}.csv"
                files[name] = text(None, stamps, np.c_[axes, 0 * times])
    earlier, later = opened(files).recordings("151985")
    assert (earlier.visit, later.visit) == (0, 1)
    assert_is_the_walk([earlier], clock(4), within=0.01)


def test_bbmas(opened):
    times = np.r_[clock(4), clock(4) + 10, clock(5) + 1800]
    dates = np.datetime64("2017-04-17T14:44:43") + (1000 * times).round().astype("m8[ms]")
    header = ["EID", "Xvalue", "Yvalue", "Zvalue", "time"]
    files = {}
    for person in (2, 10):
        halves = np.hsplit(measured(walk(times)), 2)
        for sensor, axes in zip(("Accelerometer", "Gyroscope"), halves, strict=True):
            rows = text(None, range(len(times)), axes).splitlines()
            files[f"{person}/{person}_PocketPhone_{sensor}_(Samsung_S6).csv"] = "\n".join(
                [",".join(header), *map("{},{}".format, rows, dates, strict=True)]
            )
            for other in ("HandPhone_{}_(HTC_One)", "HandTablet_{}_(Nexus9)"):
                files[f"{person}/{person}_{other.format(sensor)}.csv"] = "\0"
    data_set = opened(files)
    assert (data_set.name, data_set.people) == ("bbmas", ("002", "010"))
    recordings = data_set.recordings("010")
    assert [recording.visit for recording in recordings] == [0, 0, 1]
    assert_is_the_walk(recordings[2:], clock(5) + 1800)


def test_bbmas_is_looked_for_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDAUTH_CACHE_DIR", str(tmp_path))
    with pytest.raises(InputError, match=r"save its zip as .*bbmas\.zip"):
        open_data_set("bbmas", people=0, seed=0)


def test_every_published_bbmas_person_has_two_visits(data_dir):
    data_set = open_data_set(str(data_dir / "bbmas.zip"), people=0, seed=0)
    assert len(data_set.people) == 80
    for person in data_set.people[::10]:
        assert [recording.visit for recording in data_set.recordings(person)] == [0, 1]


@pytest.mark.parametrize(
    ("name", "people", "person", "recordings"),
    [("motionsense", 24, "01", 15), ("hapt", 30, "10", 28)],
)
def test_the_published_files(data_dir, name, people, person, recordings):
    data_set = open_data_set(str(data_dir / f"{name}.zip"), people=0, seed=0)
    found = data_set.recordings(person)
    assert (data_set.name, len(data_set.people), len(found)) == (name, people, recordings)
    assert set(labels(found)) == {(0, False), (0, True), (1, False), (1, True)}
    gravity = np.concatenate([recording.signal[:, 6:] for recording in found])
    np.testing.assert_allclose(np.linalg.norm(gravity, axis=1), G, atol=0.01)


@pytest.mark.slow
def test_no_true_channel_of_motionsense_is_doubted(data_dir):
    found = survey(open_study(str(data_dir / "motionsense.zip"), ReadingSettings()))
    assert (found.doubts, found.gravity_estimated) == ({}, False)
