"""Tasks whose node fails, or whose chain loses what it had."""

import os
import random
from dataclasses import replace
from pathlib import Path

import pytest

from tests.deployment.federation import (
    FINISHING,
    JUDGING,
    PAYING,
    SELECTING,
    SENDING,
    SUMMING,
    Fork,
)
from tests.ledger.proxy import CALM, Proxy, Rates

pytestmark = pytest.mark.slow
SCHEDULES = int(os.environ.get("FEDAUTH_TEST_SCHEDULES", 1))
STEPS = [
    (step, number)
    for number in (1, 2, 3)
    for step in (SELECTING, SENDING, JUDGING, PAYING, SUMMING, FINISHING)
]


@pytest.mark.long
def test_an_outage_and_a_rate_limit_end_nobody(undisturbed, deploy):
    task = deploy()
    with Proxy(task.url, rates=CALM) as proxy:
        task.rpc, proxy.rates = proxy.url, replace(CALM, limited=1)
        parties = [task.serve(), *task.others()]
        for party in parties:
            party.says("trying for 3600 s")
        proxy.rates = CALM
        parties[-1].says("selected in round 2")
        proxy.outage(15)
        assert task.outcome(*parties) == undisturbed
    assert proxy.faults["outage"]


def test_lost_rounds_and_enrolments_are_sent_again(undisturbed, deploy, fedauth):
    task = deploy()
    fork, others = Fork(task.url), task.others()
    requester = task.serve(before={(SENDING, 2): fork.mark, (SENDING, 3): fork.revert})
    assert task.outcome(requester, *others) == undisturbed
    assert "the chain lost round 2" in requester.said
    assert not [party for party in others if "declined" in party.said or "no record" in party.said]

    task.unenrolled.revert()
    assert not task.ledger.devices()
    assert task.outcome(task.serve("--resume")) == undisturbed
    audit = fedauth("audit", "task")
    assert audit.status == 0, audit.err


@pytest.mark.parametrize("seed", range(SCHEDULES))
def test_any_schedule_of_faults_ends_as_the_undisturbed_run_does(undisturbed, deploy, seed):
    """Anvil cannot mix two users of snapshots, so each schedule reorganises in one of two ways."""
    task, rng, before = deploy(), random.Random(seed), {}
    with Proxy(task.url, seed, Rates()) as proxy:
        task.rpc = proxy.url
        if seed % 2:  # just as a transaction arrives
            proxy.reorganise(rng.randint(1, 3))
        else:  # between two steps, and as far back as the enrolments
            first = rng.randrange(len(STEPS) - 3)
            fork = task.unenrolled if rng.random() < 0.4 else Fork(task.url)
            fork.blocks = rng.choice([0, 2, 20])
            before = {STEPS[rng.randrange(first + 3, len(STEPS))]: fork.revert}
            before |= {} if fork.snapshot else {STEPS[first]: fork.mark}
        requester = task.serve(before=before)
        assert task.outcome(requester, *task.others()) == undisturbed
    assert {"dropped", "unanswered", "delayed", "limited", "lagging"} <= {*proxy.faults}
    assert proxy.faults["reorganised"] or Path("reorganised").exists()
