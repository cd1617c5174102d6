import json

import polars as pl

from tests.sherlock.made_up import infected_phone, routine, t2, write


def test_clues_join_and_rank(fedauth, tmp_path):
    log, applications, t4 = infected_phone(tmp_path)
    assert fedauth("sherlock", "clues", log).out.split()[-2:] == ["All", "40"]

    ranked = fedauth("sherlock", "rank", log, "--applications", applications, "--t4", t4)
    assert ranked.out.splitlines()[1].split() == ["Applications.rss", "1.000", "+1.000", "40"]
    assert "Applications.state, T4.Battery_technology" in ranked.err

    assert fedauth("sherlock", "join", log, "--t4", t4, "--out", tmp_path / "out.csv").status == 0
    assert pl.read_csv(tmp_path / "out.csv")["T4.ctxt"].to_list() == list(range(0, 160, 4))


def test_anonymise_writes_no_coordinates_and_overwrites_nothing(fedauth, tmp_path):
    table = write(tmp_path / "T1.csv", "UserId,UUID,latitude,longitude", [("ann", 7, 31.25, 34.8)])
    before = table.read_bytes()
    assert fedauth("sherlock", "anonymise", table, "--out", table).status == 2
    assert table.read_bytes() == before
    assert fedauth("sherlock", "anonymise", table, "--out", tmp_path / "out.csv").status == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[1] == "ann,7" + ",0" * 12


def test_detect_notices_a_thief_in_t2(fedauth, tmp_path):
    ann, bob = routine([(10, 5, 5), (20, 9, 30)], 1_200, seed=0), routine([(90, 70, 5)], 50, seed=1)
    table = t2(tmp_path / "T2.csv", {"ann": ann, "bob": bob})
    detect = "sherlock", "detect", table, "--set", "detector.radius=5"

    unnamed = fedauth(*detect)
    assert unnamed.status == 2
    assert "--owner must name one of the table's 2 users: ann, bob" in unnamed.err
    assert fedauth(*detect, "--owner", "ann").status == 0

    stolen = fedauth(*detect, "--owner", "ann", "--thief", "bob", "--json")
    found = json.loads(stolen.out)
    assert (stolen.status, found["learnt"], found["watched"], found["alarms"]) == (1, 960, 240, [])
    assert 1 <= found["thief_delay"] <= 8
