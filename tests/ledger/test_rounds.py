"""Approvals, paying before finishing, and the ways that a round ends."""

import math
from dataclasses import replace

import pytest

from fedauth.errors import InputError, LedgerError
from fedauth.identity import Wallet, seeded_device_key
from fedauth.ledger.audit import audit_ledger
from fedauth.ledger.chain import Cost
from fedauth.ledger.development import FAUCET
from fedauth.ledger.ledger import AbandonedError, BehindError, Ledger
from fedauth.ledger.records import Approval, approve, sign_enrolment
from fedauth.ledger.terms import ONE, Trustee
from tests.ledger.task import BUDGET, CENTRE, REQUESTER, TERMS, A, B, C, deploy, model, play, record

WALLETS = [Wallet(bytes([n]) * 32) for n in (1, 2)]
TRUSTEES = tuple(Trustee(wallet.account, wallet.secret) for wallet in WALLETS)
EVIDENCE = b"e" * 32


@pytest.fixture
def sealed(chain):
    ledger = deploy(chain, terms=replace(TERMS, trustees=TRUSTEES, group=4, noise=7))
    ledger.start_round(1, model(0))
    return ledger


def approval(ledger, records, wallets=WALLETS):
    signatures = (approve(1, records, EVIDENCE, ledger.domain, wallet) for wallet in wallets)
    return Approval(EVIDENCE, tuple(signatures))


def three_records(ledger):
    return [
        record(ledger, 1, A, grade=15, weight=2 * ONE),
        record(ledger, 1, B, False),
        record(ledger, 1, C, grade=3, weight=ONE // 2),
    ]


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_approved_records_are_paid_before_the_round_finishes(sealed, monkeypatch, batch):
    monkeypatch.setattr("fedauth.ledger.ledger.RECORD_BATCH", batch)
    records = three_records(sealed)
    approved = approval(sealed, records)
    entries = sealed.pay(1, records, approved)
    assert [(e.reward, e.grade) for e in entries] == [(666, 15), (0, 0), (166, 3)]
    assert (sealed.status().in_round, sealed.rounds()[0].evidence) == (True, EVIDENCE)
    head = sealed.chain.head()
    for _ in range(2):
        assert sealed.pay(1, records, approved) == entries
        assert sealed.settle(1, records, model(1), approval=approved, mae=0.5) == entries
    [finished] = audit_ledger(sealed).rounds
    assert (finished.model_hash, finished.mae, finished.last_block) == (model(1), 0.5, head + 1)
    assert (sealed.chain.head(), sealed.terms.trustees) == (head + 1, TRUSTEES)


def test_a_sealed_bonded_record_takes_under_25000_gas(chain):
    keys = [seeded_device_key(CENTRE, 0, f"{n:032x}") for n in range(1, 101)]
    ledger = deploy(chain, terms=replace(TERMS, seats=100, trustees=TRUSTEES, bond=500))
    ledger.enrol(sign_enrolment(key, ledger.domain) for key in keys)
    before = ledger.spent.gas
    ledger.start_round(1, model(0))
    records = [record(ledger, 1, key, grade=9) for key in keys]
    ledger.pay(1, records, approval(ledger, records))
    ledger.settle(1, records, model(1))
    assert (ledger.spent.gas - before) / 100 < 25_000


def test_only_the_list_that_both_trustees_signed_is_paid(sealed):
    records = three_records(sealed)
    good = approval(sealed, records)
    for sent, approved in [
        (records, None),
        ([], None),
        (records, approval(sealed, records, WALLETS[:1])),
        (records, approval(sealed, records, [WALLETS[0], REQUESTER])),
        (records, replace(good, evidence=b"f" * 32)),
        (records[:2], good),
        ([replace(records[0], valid=False), *records[1:]], good),
    ]:
        with pytest.raises(LedgerError, match=r"not approved|not made by"):
            sealed.settle(1, sent, model(0), approval=approved)
    assert sealed.pay(1, [], approval(sealed, [])) == []
    assert sealed.rounds()[0].evidence == EVIDENCE
    with pytest.raises(LedgerError, match="not approved"):
        sealed.pay(1, records, good)


def test_an_open_task_logs_evidence_unsigned(chain):
    ledger = deploy(chain)
    ledger.start_round(1, model(0))
    ledger.settle(1, [record(ledger, 1, A)], model(1), approval=Approval(EVIDENCE))
    play(ledger, 2, {A: True})
    assert [(r.evidence, r.mae) for r in ledger.rounds()] == [
        (EVIDENCE, math.inf),
        (None, math.inf),
    ]
    with pytest.raises(LedgerError, match="other evidence"):
        ledger.pay(1, [record(ledger, 1, A)], Approval(b"f" * 32))


def test_bad_terms_are_named(chain):
    with pytest.raises(LedgerError, match="value for their trustees"):
        deploy(chain, terms=replace(TERMS, trustees=TRUSTEES[:1]))
    with pytest.raises(InputError, match="31 bytes, not 32"):
        Trustee(A.account, bytes(31))


def test_a_round_that_paid_nobody_keeps_its_model(chain):
    ledger = deploy(chain)
    ledger.start_round(1, model(0))
    with pytest.raises(LedgerError, match="paid nobody"):
        ledger.settle(1, [record(ledger, 1, A, False)], model(1))
    ledger.settle(1, [record(ledger, 1, A, False)], model(0))


def test_an_abandoned_round_keeps_its_payments_and_uses_up_its_number(chain):
    ledger = deploy(chain, terms=replace(TERMS, rounds=2))
    ledger.start_round(1, model(0))
    ledger.pay(1, [record(ledger, 1, A)])
    for _ in range(2):
        ledger.abandon(1)
    with pytest.raises(AbandonedError):
        ledger.settle(1, [record(ledger, 1, A)], model(0))
    play(ledger, 2, {A: True})
    assert [(r.abandoned, r.model_hash) for r in audit_ledger(ledger).rounds] == [
        (True, model(0)),
        (False, model(2)),
    ]
    assert ledger.balances() == {A.account: 666}
    with pytest.raises(LedgerError, match="cannot be abandoned"):
        ledger.abandon(2)
    with pytest.raises(LedgerError, match="beyond the 2 rounds"):
        ledger.start_round(3, model(2))


def test_anyone_expires_a_round_after_its_deadline(chain):
    ledger = deploy(chain, terms=replace(TERMS, round_seconds=1))
    stranger = Ledger(chain, ledger.address)
    ledger.start_round(1, model(0))
    assert ledger.deadline() == chain.head() + 1  # a block of this chain takes a second
    with pytest.raises(LedgerError, match="the requester has until"):
        stranger.expire(FAUCET)
    chain.transact(FAUCET, A.account, b"")
    assert [stranger.expire(FAUCET), stranger.expire(FAUCET)] == [1, None]
    assert ledger.rounds()[0].abandoned


def test_a_task_closes_in_mid_round(sealed):
    assert sealed.close() == BUDGET
    assert audit_ledger(sealed).rounds[0].abandoned


def test_a_missing_step_is_told_apart_from_a_refusal(chain):
    ledger = deploy(chain)
    with pytest.raises(BehindError):
        ledger.pay(1, [])
    ledger.start_round(1, model(0))
    with pytest.raises(BehindError):
        ledger.start_round(2, model(1))
    with pytest.raises(BehindError):
        ledger.settle(2, [], model(1))


def test_costs_are_what_each_sender_lost_in_fees(chain):
    ledger = deploy(chain)
    play(ledger, 1, {A: True})
    before = chain.ether(FAUCET.account)
    Ledger(chain, ledger.address).withdraw(A.account, FAUCET)
    fee, costs = before - chain.ether(FAUCET.account), ledger.costs()
    assert costs.by_account == {
        REQUESTER.account: ledger.spent,
        FAUCET.account: Cost(fee // 10**9, fee),
    }
    assert costs.total.fee == ledger.spent.fee + fee
