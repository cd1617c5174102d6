"""Honest parties, whatever the devices do."""

from dataclasses import replace

import numpy as np
import pytest
from flwr.app import Array

from fedauth.errors import DamagedFileError, NotReadyError
from fedauth.federation import client
from fedauth.federation.audit import check_journal, check_measurements
from fedauth.federation.journal import Journal
from fedauth.federation.sealing import envelope, grading
from fedauth.federation.sealing.custody import Custody
from fedauth.federation.sealing.trustee import Trustee
from fedauth.ledger.audit import audit_ledger
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.rewards import load_rule
from fedauth.sharing.ring import to_ring
from tests.federation.sealing.task import DEVICES, Exam, Forwards, task

ATTENDANCE = {"absent": {1: {0, 1, 2, 3}, 2: {4}, 3: {0}}, "step": {7: 50.0}}


@pytest.mark.parametrize(("rule", "grade"), [("equal", 0), ("contribution", 7)])
def test_a_sealed_round_averages_pays_and_records_at_most_a_grade(tmp_path, rule, grade):
    with task(tmp_path) as run:
        assert run.run(run.sandbox.trustees(load_rule(rule))) == pytest.approx(
            [0.1] * DEVICES, abs=1e-5
        )
        assert run.shares() == [1] * DEVICES
        assert {(e.mae, e.grade) for e in run.sandbox.ledger.entries()} == {(np.inf, grade)}
        assert (
            check_measurements(run.journal, audit_ledger(run.sandbox.ledger), Forwards) == DEVICES
        )


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with task(tmp_path_factory.mktemp("run"), 4, plan=ATTENDANCE) as run:
        return run.run().tolist(), run.shares(), [len(r.released) for r in run.journal.rounds()]


def test_updates_wait_for_their_group(unbroken):
    assert unbroken[1:] == ([2, 3, 3, 3, 3, 4, 4, 4], [4, 4, 4, 8])


@pytest.mark.parametrize("batch", [3, 320])
@pytest.mark.parametrize("sealed", [True, False])
def test_open_updates_and_small_batches_change_nothing(
    tmp_path, monkeypatch, unbroken, sealed, batch
):
    monkeypatch.setattr(grading, "BATCH", batch)
    with task(tmp_path, 4, sealed=sealed, plan=ATTENDANCE) as run:
        assert (run.run(workers=2).tolist(), run.shares()) == unbroken[:2]


def test_a_member_who_turns_hostile_holds_up_its_group_for_one_round(tmp_path):
    with task(tmp_path, 4) as run:
        run.run(before_round=lambda number: run.step.update({0: -0.1} if number > 1 else {}))
        assert [len(settled.released) for settled in run.journal.rounds()] == [8, 4, 7, 7]


class CrashError(Exception):
    pass


def crash(patch, owner, step, *, call, after):
    real, calls = getattr(owner, step), []

    def crashing(*arguments, **options):
        calls.append(step)
        result = real(*arguments, **options) if after or len(calls) != call else None
        if len(calls) == call:
            raise CrashError
        return result

    patch.setattr(owner, step, crashing)


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(
    ("owner", "step", "call"),
    [(Custody, "promise", 4), (Journal, "commit", 3), (Journal, "commit", 4), (Ledger, "pay", 2),
     (Trustee, "release", 4), (Ledger, "settle", 2)],
)  # fmt: skip
def test_all_three_parties_resume_exactly(tmp_path, unbroken, owner, step, call, after):
    with task(tmp_path, 4, plan=ATTENDANCE) as run, pytest.MonkeyPatch.context() as patch:
        crash(patch, owner, step, call=call, after=after)
        with pytest.raises(CrashError):
            run.run()
    with task(tmp_path, 4, plan=ATTENDANCE) as run:
        assert (run.run().tolist(), run.shares()) == unbroken[:2]


@pytest.mark.parametrize("party", [0, 1])
@pytest.mark.parametrize("step", ["measure", "open", "rule", "release"])
def test_a_trustee_that_restarts_is_asked_again(tmp_path, monkeypatch, unbroken, party, step):
    monkeypatch.setattr("fedauth.federation.settlement._PAUSE", 0)
    with task(tmp_path, 4, plan=ATTENDANCE) as run:
        trustees, calls = run.sandbox.trustees(), []
        real = getattr(trustees[party], step)

        def killed_in_round_three(*arguments):
            result = real(*arguments)
            calls.append(step)
            if len(calls) == 3:
                trustees[party] = run.sandbox.trustees()[party]
                raise NotReadyError("killed before its answer left")
            return result

        setattr(trustees[party], step, killed_in_round_three)
        assert (run.run(trustees, patience=60).tolist(), run.shares()) == unbroken[:2]
        assert len(calls) == 3


def test_a_round_that_was_abandoned_before_its_sum_is_skipped(tmp_path, monkeypatch):
    with task(tmp_path, 3) as run, monkeypatch.context() as patch:
        crash(patch, Ledger, "pay", call=2, after=True)
        with pytest.raises(CrashError):
            run.run()
        run.sandbox.ledger.abandon(2)
        assert len(check_journal(run.journal, audit_ledger(run.sandbox.ledger))) == 1
    with task(tmp_path, 3) as run:
        assert run.run() == pytest.approx([0.19] * DEVICES, abs=1e-4)
        assert (run.shares(), run.reasons(0)) == ([3] * DEVICES, ["valid", "abandoned", "valid"])


def test_a_waiting_update_that_is_damaged_is_named(tmp_path):
    with task(tmp_path, 2, plan={"absent": {2: {0}}}, group=8) as run:
        run.run()
    path = min(tmp_path.glob("waiting/*/*"))
    path.write_bytes(b"\1" + path.read_bytes()[1:-1] + b"\1")
    with pytest.raises(DamagedFileError, match=path.name):
        run.journal.waiting.get(*path.name.split("-"))


def wrapping(vector, *rest):
    vector = to_ring(vector)
    vector[-2:] += np.uint64(2**63)  # its squared norm is the same, modulo 2⁶⁴
    return envelope.seal(vector, *rest)


def other_seeds(vector, secret, *rest):
    (shares, own), (_, other) = (envelope.seal(vector, s, *rest) for s in (secret, secret[::-1]))
    return shares, replace(own, boxes=(own.boxes[0], other.boxes[1]))


def garbled(party):
    def seal(*arguments):
        shares, own = envelope.seal(*arguments)
        return shares, replace(
            own, boxes=tuple(bytes(80) if n == party else box for n, box in enumerate(own.boxes))
        )

    return seal


@pytest.mark.parametrize("name", ["seed", "share", "more"])
def test_arrays_that_cannot_be_stored_do_not_stop_the_round(tmp_path, name):
    def tamper(reply):
        arrays = reply.content["arrays"]
        arrays[name] = Array(arrays.get(name, arrays["seed"]).numpy().view("datetime64[s]"))
        return reply

    with task(tmp_path) as run:
        run.run(tamper=tamper)
        assert run.shares() == [0] + [1] * 7


HOSTILE = {
    "wraps around": (wrapping, "too long"),
    "over the bound": (lambda vector, *rest: envelope.seal(2 * vector, *rest), "too long"),
    "other seeds": (other_seeds, "inconsistent shares"),
    "first box": (garbled(0), "inconsistent shares"),
    "second box": (garbled(1), "inconsistent shares"),
    "short share": (lambda vector, *rest: envelope.seal(vector[1:], *rest), "inconsistent shares"),
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_hostile_envelope_gets_a_verdict_and_nothing_else(tmp_path, monkeypatch, kind):
    hostile, reason = HOSTILE[kind]

    def seal(vector, *rest):
        return (hostile if vector[0] else envelope.seal)(vector, *rest)  # only device 0's code

    monkeypatch.setattr(client, "seal", seal)
    with task(tmp_path) as run:
        assert run.run() == pytest.approx([0] + [0.8 / 7] * 7, abs=1e-5)
        assert (run.reasons(0), run.shares()) == ([reason], [0] + [1] * 7)


@pytest.mark.parametrize(
    ("record", "name", "reason"),
    [("arrays", "share", "altered"), ("arrays", "seed", "altered"),
     ("fedauth.envelope", "boxes", "forged"), ("fedauth.envelope", "commitments", "forged")],
)  # fmt: skip
def test_nobody_can_change_an_envelope_and_blame_its_device(tmp_path, record, name, reason):
    def tamper(reply):
        found = reply.content[record][name]
        changed = type(found)(found.numpy()[::-1].copy()) if record == "arrays" else found[::-1]
        reply.content[record][name] = changed
        return reply

    with task(tmp_path) as run:
        run.run(tamper=tamper)
        assert [refusal.reason for refusal in next(run.journal.rounds()).refusals] == [reason]
        assert (run.reasons(0), run.shares()) == ([], [0] + [1] * 7)


@pytest.mark.parametrize("sealed", [True, False])
def test_a_device_is_held_to_its_first_code_and_may_not_take_anothers(tmp_path, sealed):
    stolen = {(number, 1): 2 for number in (2, 3)}
    shared = {(number, device): 12 for number in (1, 2, 3) for device in (3, 4)}
    plan = {"codes": {(2, 0): 15} | stolen | shared, "absent": {1: {1}, 3: {2}}}
    with task(tmp_path, 3, sealed=sealed, plan=plan) as run:
        run.run()
        assert run.reasons(0) == ["valid", "changed code", "valid"]
        assert run.reasons(1) == ["another device's code"] * 2
        assert run.reasons(2) == ["valid"] * 2
        assert run.reasons(3) == run.reasons(4) == ["another device's code"] * 3


@pytest.mark.parametrize("sealed", [True, False])
def test_training_that_diverges_or_goes_backwards_is_refused(tmp_path, sealed):
    with task(tmp_path, sealed=sealed, plan={"step": {0: np.nan, 1: -0.1}}) as run:
        assert run.run()[:2].tolist() == [0, 0]
        assert (run.reasons(0), run.reasons(1)) == (["too long"], ["backwards"])


def test_each_trustee_adds_the_agreed_noise(tmp_path):
    with task(tmp_path, 12, noise=500_000, plan={"step": dict.fromkeys(range(DEVICES), 0)}) as run:
        models = []
        run.run(before_round=lambda _: models.append(run.journal.checkpoint()))
    steps = np.diff([state.model["w"] for _, state in models[1:]], axis=0)
    bound = 2 * 0.25 * np.sqrt(DEVICES)
    assert steps.std() == pytest.approx(np.sqrt(2) * 0.5 * bound / DEVICES, rel=0.2)


@pytest.mark.parametrize("sealed", [True, False])
def test_an_update_weighs_the_same_in_whichever_round_it_came(tmp_path, monkeypatch, sealed):
    bounds = iter([1.0, 2.0, 5.0])
    monkeypatch.setattr(Exam, "bound", lambda *_: next(bounds))
    plan = {"absent": {2: {0, 1, 2, 3, 4}, 3: {5, 6, 7}}, "step": dict.fromkeys(range(8), 0.4)}
    with task(tmp_path, 3, sealed=sealed, plan=plan, group=8) as run:
        assert run.run() == pytest.approx([0.1] * DEVICES, abs=1e-4)
