import numpy as np
import pytest

from fedauth.errors import InputError
from tests.data.walks import (
    PLAIN,
    assert_is_the_walk,
    clock,
    measured,
    plain,
    readings,
    save,
    save_all,
    sensor_files,
    text,
    walk,
)

TIMES = clock()
VALUES = measured(walk(TIMES))
DATE = 1_614_852_000
PHYPHOX = ["Time (s)", "X (m/s^2)", "Y (m/s^2)", "Z (m/s^2)"]


def dates(times, unit="s"):
    return (np.datetime64(DATE, "s") + (1000 * times).round().astype("m8[ms]")).astype(
        f"M8[{unit}]"
    )


def stretches(reading):
    return [(round(found.start, 2), len(found.signal)) for found in reading.recordings]


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        (reading,) = readings(save(tmp_path / "walk.csv", content), **settings)
        return reading

    return read


@pytest.mark.parametrize(
    ("header", "coarse", "fine"),
    [
        ("Timestamp,Milliseconds", dates(TIMES), np.arange(250) * 20),
        ("Timestamp,Milliseconds", dates(TIMES), np.arange(250) * 20 % 1000),
        ("Timestamp,elapsed", DATE + TIMES // 1, TIMES),
        ("Milliseconds,Timestamp", np.arange(250) * 20, dates(TIMES)),
        ("sec,nsec", DATE + np.arange(250) // 50, np.arange(250) % 50 * 20_000_000),
    ],
)
def test_the_finer_of_two_clocks_times_the_rows_and_the_other_dates_them(
    read, header, coarse, fine
):
    reading = read(
        text([header, *PLAIN[1:]], map("{},{}".format, coarse, fine, strict=True), VALUES)
    )
    assert_is_the_walk(reading.recordings)
    assert reading.began == pytest.approx(DATE, abs=0.02)


@pytest.mark.parametrize("settings", [{}, {"rate": 50}])
def test_a_pause_that_only_the_coarse_clock_shows_is_a_gap(read, settings):
    times = np.r_[clock(4), clock(4) + 60]
    stamps = map("{},{}".format, dates(times), np.arange(400) * 20, strict=True)
    header = ["Timestamp", "row" if settings else "Milliseconds", *PLAIN[1:]]
    reading = read(text(header, stamps, measured(walk(times))), **settings)
    assert stretches(reading) == [(0, 200), (pytest.approx(60, abs=1), 200)]


def test_a_rate_does_not_bridge_a_pause(read):
    assert stretches(read(plain(np.r_[clock(4), clock(4) + 9]), rate=50)) == [(0, 200), (9, 200)]


@pytest.mark.parametrize(
    ("stamps", "told"),
    [(TIMES * 25, 2), (TIMES / 2, 100), (DATE + np.arange(250), 1), (dates(TIMES * 2), 25)],
)
def test_a_rate_cannot_contradict_the_times(read, stamps, told):
    with pytest.raises(InputError, match=f"the times say {told} rows a second, which rate=50"):
        read(text(PLAIN, stamps, VALUES), rate=50)


@pytest.mark.parametrize("stamp", ["", "10:00 on Tuesday", "1.7E+18"])
def test_a_rate_stands_in_for_times_that_tell_nothing(read, stamp):
    assert_is_the_walk(read(text(PLAIN, [stamp] * 250, VALUES), rate=50).recordings)


def test_rounded_times_with_the_newest_row_first(read):
    assert_is_the_walk(read(text(PLAIN, dates(TIMES)[::-1], VALUES[::-1]), rate=50).recordings)


@pytest.mark.parametrize(("batch", "apart"), [(2, 0), (3, 1e-4), (5, 0), (10, 1e-5)])
def test_rows_that_were_stamped_in_batches_are_spread_out(read, batch, apart):
    before_last = batch - 1 - np.arange(300) % batch
    stamps = (clock(6) + before_last * (0.02 - apart)).round(6)
    (found,) = read(text(PLAIN, stamps, measured(walk(clock(6))))).recordings
    np.testing.assert_allclose(measured(found.signal)[:250], VALUES, atol=0.2)


@pytest.mark.parametrize("row", ["Time,0,0,9,1,1,1", ",".join(PLAIN)])
def test_a_row_whose_time_is_the_word_is_left_out(read, row):
    lines = text(PLAIN, dates(TIMES, "ms"), VALUES).splitlines()
    assert_is_the_walk(read("\n".join([*lines[:99], row, *lines[99:]])).recordings)


def test_times_that_a_spreadsheet_cut_to_minutes_and_seconds(read):
    stamps = [str(date)[-9:] for date in dates(TIMES + 3598, "ms")]
    assert_is_the_walk(read(text(PLAIN, stamps, VALUES)).recordings)


def test_a_header_with_the_wrong_unit_of_time(read):
    content = text(["Time (s)", *PLAIN[1:]], 1000 * TIMES, VALUES)
    with pytest.raises(InputError, match=r"20 s apart.*--set time_unit="):
        read(content)
    assert_is_the_walk(read(content, time_unit="ms").recordings)


def test_the_slowest_rate_is_what_the_message_says(read):
    assert stretches(read(plain(clock(4, rate=14.8)))) == [(0, 196)]
    with pytest.raises(InputError, match=r"has 14\.4 samples a second, and 15 are needed"):
        read(plain(clock(4, rate=14.4)))


@pytest.fixture
def paused(tmp_path):
    times = np.r_[clock(4), clock(5) + 64]
    accelerometer, gyroscope = sensor_files(times, PHYPHOX, stamps=clock(9))
    events = [("START", 0, 0), ("PAUSE", 4, 4), ("START", 4, 64), ("PAUSE", 9, 69)]
    log = '"event","experiment time","system time","system time text"\n'
    log += "".join(f'"{event}",{shown:E},{DATE + real},"-"\n' for event, shown, real in events)
    gyroscope = gyroscope.replace("m/s^2", "rad/s")
    files = {"Accelerometer.csv": accelerometer, "Gyroscope.csv": gyroscope, "meta/time.csv": log}
    return save_all(tmp_path, files)


def test_a_pause_in_phyphox_is_a_gap(paused):
    (reading,) = readings(paused)
    assert (stretches(reading), reading.began) == ([(0, 200), (64, 250)], DATE)
    assert_is_the_walk(reading.recordings[1:], clock(5) + 64)


def test_a_log_of_pauses_that_cannot_be_read_is_named(paused):
    save(paused / "meta/time.csv", "event\nSTART\n")
    with pytest.raises(InputError, match=r"time\.csv: does not list when"):
        readings(paused)
