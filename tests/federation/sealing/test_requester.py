"""A requester that cheats is refused by the trustees or by the contract."""

from dataclasses import replace

import numpy as np
import pytest

from fedauth.errors import (
    AuditError,
    InputError,
    LedgerError,
    NodeError,
    NotReadyError,
    RefusedError,
)
from fedauth.federation.audit import check_measurements
from fedauth.federation.journal import Journal
from fedauth.federation.sealing import sealed
from fedauth.federation.sealing.encoding import Encoding
from fedauth.federation.sealing.trustee import Trustee
from fedauth.federation.validation import Grade
from fedauth.ledger.audit import audit_ledger
from fedauth.ledger.ledger import Ledger
from tests.federation.sealing.task import DEVICES, Exam, Forwards, task


def before(patch, owner, method, change):
    """Have the requester change the arguments of a call."""
    real = getattr(owner, method)
    patch.setattr(owner, method, lambda self, *given: real(self, *change(*given)))


CHANGES = {
    "marks paid work invalid": lambda records: [replace(r, valid=False) for r in records],
    "lowers a weight": lambda records: [replace(records[0], weight=1), *records[1:]],
    "changes a grade": lambda records: [replace(records[0], grade=1), *records[1:]],
    "leaves a record out": lambda records: records[1:],
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_contract_takes_only_the_records_that_the_trustees_signed(
    tmp_path, monkeypatch, change
):
    before(monkeypatch, Ledger, "pay", lambda n, records, ok: (n, CHANGES[change](records), ok))
    with task(tmp_path) as run:
        with pytest.raises(LedgerError, match="the contract refused"):
            run.run()
        assert run.shares() == [0] * DEVICES


def test_there_is_no_sum_before_the_payment(tmp_path, monkeypatch):
    monkeypatch.setattr(Ledger, "pay", lambda *_: None)
    with (
        task(tmp_path) as run,
        pytest.raises(RefusedError, match="not all that was ruled"),
    ):
        run.run()


@pytest.mark.parametrize("chosen", [0, 1, 3])
def test_there_is_no_sum_of_a_chosen_few(tmp_path, monkeypatch, chosen):
    real = sealed.grade

    def few_valid(*arguments):
        found = real(*arguments)
        return replace(found, grades=found.grades[:chosen] + (Grade("bad"),) * (DEVICES - chosen))

    monkeypatch.setattr(sealed, "grade", few_valid)
    with task(tmp_path) as run:
        trustees = run.sandbox.trustees()
        assert not run.run(trustees).any()
        halves = [trustee.release(1) for trustee in trustees]
        assert not sum(halves).any()
        assert sum(run.shares()) == chosen
        with pytest.raises(AuditError, match="round 1: the gate's grades are not those"):
            check_measurements(run.journal, audit_ledger(run.sandbox.ledger), Forwards)


def test_a_circuit_may_open_no_more_than_the_terms_allow(tmp_path, monkeypatch):
    monkeypatch.setattr(Exam, "probe", lambda _, update, *rest: ({"all": update}, Forwards({})))
    with task(tmp_path) as run, pytest.raises(RefusedError, match="opens 514 bits"):
        run.run()


def test_a_round_is_measured_with_one_circuit_and_not_after_its_sum(tmp_path, monkeypatch):
    real = Trustee.begin

    def begin_twice(trustee, number, frame, circuit, submissions):
        real(trustee, number, frame, circuit, submissions)
        other = replace(circuit, constants=[2 * c if c.ndim == 2 else c for c in circuit.constants])
        with pytest.raises(RefusedError, match="began with other probes"):
            real(trustee, number, frame, other, submissions)
        again.append(lambda: real(trustee, number, frame, circuit, submissions))
        again[-1]()

    def too_late(*_, **__):
        with pytest.raises(RefusedError, match="has been released"):
            again.pop()()

    again = []
    monkeypatch.setattr(Trustee, "begin", begin_twice)
    monkeypatch.setattr(Ledger, "settle", too_late)
    with task(tmp_path) as run:
        run.run()
    assert len(again) == 1


def swap_envelopes(number, frame, circuit, submissions):
    first, second, *rest = submissions
    return number, frame, circuit, [replace(first, envelope=second.envelope), second, *rest]


@pytest.mark.parametrize(
    ("method", "change", "refusal"),
    [
        ("begin", swap_envelopes, "not the one that was claimed"),
        ("begin", lambda n, f, c, s: (n, f, c, [s[0], *s[:-1]]), "two from one device"),
        ("begin", lambda n, f, c, s: (n + 1, f, c, s), "round 2 is not open"),
        (
            "measure",
            lambda s: ([x if x is None else x() + 1 for x in s],),
            "not the one that it signed",
        ),
        ("measure", lambda shares: (shares[:1],), "only when all of its updates are measured"),
        ("measure", lambda shares: (shares * 2,), "more shares than the batch has updates left"),
        ("rule", lambda gradings: ([],), "every row of the round needs one grade"),
    ],
)
def test_trustees_take_nothing_on_trust(tmp_path, monkeypatch, method, change, refusal):
    before(monkeypatch, Trustee, method, change)
    with task(tmp_path) as run, pytest.raises(RefusedError, match=refusal):
        run.run()


def test_the_codes_cannot_be_passed_off_as_part_of_the_sum(tmp_path, monkeypatch):
    def no_code(number, frame, *rest):
        return number, replace(frame, code_size=0, update_size=frame.size), *rest

    before(monkeypatch, Trustee, "begin", no_code)
    with task(tmp_path) as run:
        assert not np.any(run.run())
        assert run.shares() == [0] * DEVICES


def test_a_device_of_a_sealed_task_sends_no_whole_update(tmp_path, monkeypatch):
    monkeypatch.setattr(Encoding, "config", {})
    with task(tmp_path) as run, pytest.raises(NodeError, match="asked for a whole one"):
        run.run()


def test_a_sealed_task_needs_its_trustees_and_keeps_no_updates(tmp_path):
    with task(tmp_path) as run:
        with pytest.raises(InputError, match="name 2 trustees"):
            run.run([])
        run.journal = Journal(tmp_path, keep_updates=True)
        with pytest.raises(InputError, match="cannot be kept"):
            run.run()
        assert run.sandbox.ledger.status().round == 0


def test_there_is_no_sum_while_the_chain_could_lose_its_payment(tmp_path, monkeypatch):
    with task(tmp_path) as run:
        chain = run.sandbox.ledger.chain
        monkeypatch.setattr(chain, "finalized", lambda: chain.head() - 1)
        with pytest.raises(NotReadyError, match="is final on the chain"):
            run.run()
        assert run.shares() == [1] * len(run.sandbox.keys)
        monkeypatch.setattr(chain, "finalized", chain.head)
        assert run.run().all()
