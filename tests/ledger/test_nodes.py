"""Development nodes as they come. Hardhat and Ganache run if FEDAUTH_TEST_NODES has them."""

from dataclasses import replace

import pytest

from fedauth.errors import LedgerError
from fedauth.identity import seeded_device_key
from fedauth.ledger.audit import audit_ledger
from fedauth.ledger.development import FAUCET, fund
from fedauth.ledger.records import sign_enrolment
from fedauth.ledger.remote import RemoteChain
from tests.anvil import anvil, ganache, hardhat
from tests.ledger.proxy import ask
from tests.ledger.task import CENTRE, REQUESTER, TERMS, A, deploy, play, play_whole_task


def like_geth():
    """What `geth --dev` has: chain 1337, one account that nobody can know, and smaller blocks."""
    return anvil(
        "--chain-id", 1337, "--mnemonic-random", "--accounts", 1, "--gas-limit", 11_500_000
    )


@pytest.mark.parametrize(
    "start", [like_geth, *(pytest.param(n, marks=pytest.mark.slow) for n in (hardhat, ganache))]
)
def test_a_task_is_funded_from_the_nodes_own_accounts_and_runs(start):
    with start() as node, RemoteChain(node.url) as chain:
        ledger = deploy(chain)
        with pytest.raises(LedgerError, match="e is not enrolled"):
            ledger.revoke("e" * 32)
        play_whole_task(ledger)
        assert [e.reward for e in audit_ledger(ledger).entries] == [333, 0, 333, 0, 333, 333]
        assert ledger.costs().total == ledger.spent


@pytest.mark.slow
@pytest.mark.parametrize("start", [anvil, hardhat, ganache])
def test_a_simulation_deploys_runs_audits_and_pays_out(start, fedauth, tmp_path):
    scenario = "--task", "classification", "--set", "devices=4", "--set", "rounds=2"
    with start() as node:
        for command in [
            ["chain", "deploy", *scenario, "--out"],
            ["simulate", *scenario, "--out"],
            ["audit"],
            ["chain", "withdraw"],
            ["chain", "close"],
        ]:
            finished = fedauth(*command, tmp_path / "run", "--rpc", node.url)
            assert finished.status == 0, finished.err


def test_batches_follow_the_nodes_gas_limit():
    keys = [seeded_device_key(CENTRE, 0, f"{n:032x}") for n in range(1, 31)]
    with anvil() as node, RemoteChain(node.url) as chain:
        ledger = deploy(chain, terms=replace(TERMS, seats=30))
        ask(node.url, "evm_setBlockGasLimit", hex(400_000))
        ask(node.url, "evm_mine")
        ledger.enrol(sign_enrolment(key, ledger.domain) for key in keys)
        play(ledger, 1, dict.fromkeys(keys, True))
        [settled] = audit_ledger(ledger).rounds
        assert (len(ledger.balances()), settled.last_block - settled.first_block) == (30, 2)


def test_a_chain_without_the_fork_is_told_which():
    with (
        anvil("--hardfork", "london") as node,
        RemoteChain(node.url) as chain,
        pytest.raises(LedgerError, match="needs a chain with the Shanghai fork"),
    ):
        deploy(chain)


def test_a_node_with_no_ether_to_give_names_the_users_account():
    with anvil("--balance", 1) as node, RemoteChain(node.url) as chain:
        with pytest.raises(
            LedgerError, match=f"send {REQUESTER.account} more than 0 ETH"
        ) as caught:
            fund(chain, REQUESTER)
        assert FAUCET.account not in str(caught.value)
        chain.transact(FAUCET, A.account, b"", 10**17)
        assert fund(chain, A) is A


@pytest.mark.slow
def test_only_a_development_chain_counts_its_latest_block_as_final():
    with anvil("--chain-id", 1, "--slots-in-an-epoch", 1) as node, RemoteChain(node.url) as chain:
        ask(node.url, "anvil_mine", 5)
        assert (chain.head(), chain.finalized()) == (5, 3)
        chain.chain_id = 1337
        assert chain.finalized() >= 5
