"""Whole tasks on loopback, from the contract to the payout."""

import itertools
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from fedauth.app.results import Results
from fedauth.ledger.development import fund
from fedauth.ledger.directory import open_ledger
from fedauth.ledger.terms import show_ether
from simulations.examples import loopback, my_reward
from tests.anvil import anvil
from tests.deployment.federation import DEVICES, JUDGING, PASSWORD
from tests.deployment.party import WATCHFUL, Party, die, terminate
from tests.deployment.task import REQUESTER, TRUSTEES, free_port, key_of

pytestmark = pytest.mark.slow
TRAINING = "fedauth.app.client:Client.train"


def test_a_sealed_task_with_a_bond_and_its_own_rule_pays_devices_that_have_no_ether(
    deploy, fedauth, tmp_path
):
    shutil.copy(my_reward.__file__, tmp_path)
    rule, bond = "my_reward.py:Podium(bonus=0.25)", 2 * 10**15
    task = deploy({"incentives.rule": rule, "incentives.bond": bond / 1e18})
    trustees = [task.trustee(name, f"--rule {rule}") for name in TRUSTEES]
    ada, ben, eve = map(task.device, DEVICES)
    _, balances = task.outcome(task.serve(), *trustees, ada, ben, eve)
    ledger, accounts = task.ledger, {name: key_of(name).account for name in DEVICES}

    assert balances["ada"] > bond < balances["ben"]
    assert {e.weight for e in ledger.entries() if e.valid} <= {500_000, 750_000}
    assert "0.002 ETH, held back from your first rewards" in ada.said
    for party, name, verdict in (ada, "ada", "valid"), (eve, "eve", "invalid"):
        told = [line for line in party.said.splitlines() if line.startswith(("selected", "round "))]
        assert told == [
            line
            for entry in ledger.entries()
            if entry.account == accounts[name]
            for line in (
                f"selected in round {entry.round}",
                f"round {entry.round}: {verdict}, earned {show_ether(entry.reward)}, "
                f"trust {entry.trust:.2f}",
            )
        ]

    for folder, finding in {"task": "9 nameless rows", "task/invitation": "settings"}.items():
        audit = fedauth("audit", folder, "--rule", rule)
        assert (audit.status, finding in audit.out) == (0, True), audit.err
    assert not any(map(ledger.chain.ether, accounts.values()))
    assert fedauth("chain", "withdraw", "task", "--key", "requester.key").status == 0
    assert {name: ledger.chain.ether(account) for name, account in accounts.items()} == balances

    content = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    keys = REQUESTER, *map(key_of, DEVICES), *(key.wallet for key in TRUSTEES.values())
    secrets = [key.secret for key in keys] + [key.secret.hex().encode() for key in keys]
    for secret in *secrets, PASSWORD.encode(), task.url.encode():
        assert secret not in content


@pytest.mark.long
def test_a_task_with_bonds_up_front_outlasts_a_dead_device_and_a_stop(deploy, fedauth):
    bond = 10**15
    task = deploy({"incentives.bond": bond / 1e18, "incentives.bond_up_front": True})
    task.settings, ledger, keys = WATCHFUL, task.ledger, {name: key_of(name) for name in DEVICES}
    task.device("ada").fails("a bond of 0.001 ETH up front; send that and some gas to 0x")
    fund(ledger.chain, keys["ada"])
    assert fedauth("chain", "bond", "task/invitation", "--key", "ada.key").status == 0
    for name in "ben", "eve":
        paying = "chain", "bond", "task/invitation", keys[name].identity, "--key", "requester.key"
        assert fedauth(*paying).status == 0

    staying = [*map(task.trustee, TRUSTEES), task.device("ada"), task.device("eve")]
    ben = task.device("ben", before={(TRAINING, 2): die})
    task.serve(before={(JUDGING, 2): terminate}).fails("stopped before round 3")
    ben.is_killed()
    ledger.revoke(keys["ben"].identity)  # or the resumed run would give it time to come back
    task.device("ben").fails("is revoked")
    _, balances = task.outcome(task.serve("--resume"), *staying)

    [entry] = [each for each in ledger.entries() if each.identity == keys["ben"].identity]
    assert len(json.loads(Path("task/rounds/00002.json").read_text())["roster"]) == 3
    assert ledger.devices()[entry.identity].trust == 1  # absent, not a cheat
    assert (balances["ben"], balances["eve"]) == (bond + entry.reward, 0)
    assert "3 of 3 updates were valid" in staying[2].said
    assert "forfeited 0.001 ETH" in staying[3].said
    audit = fedauth("audit", "task")
    assert (audit.status, "no reward rule" in audit.out) == (0, False)
    assert fedauth("chain", "withdraw", "task/invitation", "--key", "ada.key").status == 0
    assert ledger.balance(keys["ada"].account) == 0


@pytest.mark.long
def test_the_example_runs(tmp_path, monkeypatch):
    """Its commands are forked, since starting Python for each would take most of the time."""

    @contextmanager
    def forked(command):
        party = Party(f"command-{next(numbers)}", command.split()[1:])
        try:
            yield party
        finally:
            party.kill()

    def finish(party):
        party.succeeds()
        return party.said.strip()

    numbers = itertools.count()
    monkeypatch.setattr(loopback, "started", forked)
    monkeypatch.setattr(loopback, "finish", finish)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEDAUTH_PASSWORD", PASSWORD)
    with anvil() as node:
        monkeypatch.setenv("FEDAUTH_RPC_URL", node.url)
        loopback.main(free_port(), flower=False)
        with open_ledger(Path("task"), node.url) as ledger:
            devices = ledger.devices().values()
            paid = [ledger.chain.ether(device.account) for device in devices]
            first, *_, last = ledger.rounds()
    assert paid == [device.earned for device in devices]
    assert all(paid)
    assert first.parent_hash != last.model_hash
    results = Results.read(Path("task"))
    summary = results.summary
    assert (summary["synthetic"], summary["updates"], len(results.updates)) == (True, "sealed", 12)
    assert "synthetic" in Path("task/report.html").read_text()
