import hashlib
import re
import socket

import numpy as np
import pytest

from fedauth.simulation.run import simulate
from fedauth.simulation.scenario import load_scenario
from fedauth.storage import MODEL, MODEL_FILE
from tests.simulation.small import digits, population_of, small


def test_the_seed_alone_sets_the_model(tmp_path):
    scenarios = [small(workers=1), small(workers=3), small(seed=1)]
    one, three, other = (simulate(s, tmp_path / str(n)).summary for n, s in enumerate(scenarios))
    assert one["model_sha256"] == three["model_sha256"] != other["model_sha256"]
    assert one["eer"] == three["eer"]
    model = (tmp_path / "0/model.safetensors").read_bytes()
    assert hashlib.sha256(model).hexdigest() == one["model_sha256"]


def test_a_run_opens_no_socket(tmp_path, scratch, monkeypatch):
    attempts = []
    monkeypatch.setattr(
        socket.socket, "__init__", lambda *arguments, **_: attempts.append(arguments)
    )
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **_: attempts.append(arguments))
    assert simulate(small(), tmp_path, scratch=scratch).summary["rounds"] == 3
    assert not attempts


def test_the_gate_that_refuses_every_attack_trains_the_oracles_model(tmp_path, scratch):
    """But for the rounding to fixed point, which Adam would magnify in its smallest coordinates."""
    attacked = {"attack": "sign-flip", "attackers": 0.5, "optimizer.name": "average"}
    poq, oracle, none = (
        simulate(small(defense=d, **attacked), tmp_path / d, scratch=scratch)
        for d in ("poq", "oracle", "none")
    )
    gated, told, averaged = (
        MODEL.read_arrays(tmp_path / d / MODEL_FILE)[0]["encoder"]
        for d in ("poq", "oracle", "none")
    )
    assert np.linalg.norm(gated - told) < 1e-3 * np.linalg.norm(averaged - told)
    assert [r.summary["updates"] for r in (poq, oracle, none)] == ["sealed", "open", "open"]
    assert none.summary["paid_rate"]["attackers"] == 1
    cheats = poq.devices.filter("attacker")
    assert cheats.select("trust", "earned_ether", "eer").rows() == [(0, 0, None)] * 2


@pytest.mark.parametrize("task", [small, digits])
def test_sealed_and_open_updates_give_the_same_model_and_pay(tmp_path, scratch, task):
    settings = {"devices": 6, "availability": 0.9, "attack": "scaling", "attackers": 0.2}
    sealed, opened = (
        simulate(task(**settings, updates=kind), tmp_path / kind, scratch=scratch)
        for kind in ("sealed", "open")
    )
    assert sealed.summary["model_sha256"] == opened.summary["model_sha256"]
    assert sealed.rounds["model_sha256"].n_unique() > 1
    verdicts = "identity", "reason", "reward_ether", "trust"
    assert sealed.updates.select(verdicts).equals(opened.updates.select(verdicts))
    assert sealed.updates["mae"].count() == 0 < opened.updates["mae"].count()


def test_only_available_devices_take_the_seats(tmp_path, scratch):
    results = simulate(small(availability=0.5, rounds=8), tmp_path, scratch=scratch)
    assert results.rounds["selected"].max() == 2
    assert results.rounds["selected"].min() < 2
    assert results.updates["identity"].n_unique() == 4


def test_a_larger_share_only_adds_attackers(scratch):
    few, many = (
        population_of(scratch, devices=12, attack="noise", attackers=share) for share in (0.3, 0.7)
    )
    assert (len(few.attackers), len(many.attackers)) == (4, 8)
    assert set(few.attackers) < set(many.attackers)


def test_a_run_directory_holds_no_name_and_no_owners_windows(tmp_path, scratch):
    people = population_of(scratch).people
    simulate(small(keep_updates=True), tmp_path, scratch=scratch)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    def holds(person):
        return people.cache.windows(person).earlier[0].tobytes() in stored

    assert all(map(holds, people.roles.background))
    assert not any(map(holds, [*people.roles.owners, *people.roles.strangers]))
    text = " ".join(p.read_text() for p in tmp_path.rglob("*") if p.suffix in {".json", ".csv"})
    assert not set(re.split(r'[\s",]', text)) & set(people.cache.data.people)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "devices", "most"), [("motionsense", 12, 0.015), ("hapt", 18, 0.06)]
)
def test_real_data_reaches_its_target(tmp_path, data_dir, name, devices, most):
    scenario = load_scenario(None, {"data": str(data_dir / f"{name}.zip"), "evaluation.every": 0})
    summary = simulate(scenario, tmp_path).summary
    assert (summary["devices"], summary["synthetic"]) == (devices, False)
    assert summary["eer"] <= most
    assert summary["paid_rate"]["honest"] >= 0.95
