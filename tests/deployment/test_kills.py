"""Parties that get SIGKILL in mid-round."""

from pathlib import Path

import pytest

from tests.deployment.federation import DEVICES, FINISHING, JUDGING, PAYING, SUMMING
from tests.deployment.party import WATCHFUL, die
from tests.deployment.task import REQUESTER
from tests.ledger.proxy import ask

pytestmark = pytest.mark.slow
TRUSTEE = "fedauth.federation.sealing.trustee:Trustee"
ASKING_FOR_A_SUM = "fedauth.deployment.calls:RemoteTrustee.release"  # twice a round
AS_REQUESTER = "task", "--key", "requester.key"


def test_killed_trustees_come_back_to_the_same_end(undisturbed, deploy):
    task = deploy()
    task.settings = WATCHFUL
    tom = task.trustee("tom", before={(f"{TRUSTEE}.open", 2): die})
    una = task.trustee("una", before={(f"{TRUSTEE}.release", 2): die})  # after Tom's release
    others = [task.serve(), *map(task.device, DEVICES)]
    tom.is_killed()
    tom = task.trustee("tom")
    una.is_killed()
    assert task.outcome(*others, tom, task.trustee("una")) == undisturbed


def test_a_killed_requester_resumes_to_the_same_end(undisturbed, deploy, fedauth):
    task = deploy()
    others = task.others()
    task.serve(before={(PAYING, 1): die}).is_killed()  # round 1 is committed, and unpaid
    task.serve("--resume", before={(JUDGING, 1): die}).is_killed()  # round 2's updates are lost
    task.serve("--resume", before={(ASKING_FOR_A_SUM, 2): die}).is_killed()  # it has half a sum
    task.serve("--resume", before={(FINISHING, 2): die}).is_killed()  # round 3 has its model
    assert task.outcome(task.serve("--resume"), *others) == undisturbed
    assert fedauth("audit", "task").status == 0


def test_with_the_checkpoint_lost_everyone_still_gets_their_money(deploy, fedauth):
    task = deploy()
    others, ledger = task.others(), task.ledger
    task.serve(before={(SUMMING, 1): die}).is_killed()
    Path("task/checkpoint.safetensors").rename("aside")
    task.serve("--resume").fails("give the round up with `chain abandon`")
    Path("aside").rename("task/checkpoint.safetensors")
    task.serve("--resume", before={(JUDGING, 1): die}).is_killed()
    Path("task/checkpoint.safetensors").unlink()
    task.serve("--resume").fails("get the budget back with `chain close`")

    owed, before = ledger.balances(), ledger.chain.ether(REQUESTER.account)
    assert "abandoned round 2" in fedauth("chain", "abandon", *AS_REQUESTER).out
    for command in "close", "withdraw":
        assert fedauth("chain", command, *AS_REQUESTER).status == 0
    assert {account: ledger.chain.ether(account) for account in owed} == owed
    assert (len(owed), ledger.chain.ether(ledger.address)) == (2, 0)
    assert ledger.chain.ether(REQUESTER.account) - before > 2 * 10**16
    for party in others:
        party.succeeds()


@pytest.mark.long
def test_rounds_that_were_abandoned_or_expired_are_taken_up(deploy, fedauth):
    task = deploy({"rounds": 4})
    others, ledger = task.others(), task.ledger
    task.serve(before={(FINISHING, 2): die}).is_killed()  # its checkpoint has the new model
    assert fedauth("chain", "abandon", *AS_REQUESTER).status == 0
    task.serve("--resume", before={(ASKING_FOR_A_SUM, 2): die}).is_killed()  # one has released
    ask(task.url, "evm_increaseTime", ledger.terms.round_seconds + 1)
    assert "round 3 expired" in fedauth("chain", "expire", *AS_REQUESTER).out
    task.outcome(task.serve("--resume"), *others)

    rounds = ledger.rounds()
    assert [each.abandoned for each in rounds] == [False, True, True, False]
    assert rounds[0].model_hash == rounds[3].parent_hash != rounds[3].model_hash
    assert "4 of 4 updates were valid" in others[2].said
    audit = fedauth("audit", "task")
    assert audit.status == 0, audit.err

    task.unenrolled.revert()  # what an abandoned round paid is sent again too
    task.serve("--resume").succeeds()
    assert ledger.rounds()[3].model_hash == rounds[3].model_hash
    assert fedauth("audit", "task").status == 0
