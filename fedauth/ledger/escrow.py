"""Giving a directory a funded contract, and holding a task to the one that it has."""

import secrets
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import rlp  # type: ignore[import-untyped]
from eth_hash.auto import keccak
from eth_utils.address import to_checksum_address

from fedauth.errors import InputError
from fedauth.identity import Wallet
from fedauth.ledger.abi import TAG_BYTES
from fedauth.ledger.chain import Chain, SupersededError
from fedauth.ledger.development import DEVELOPMENT_CHAIN_IDS, fund
from fedauth.ledger.directory import LOCATION_FILE, LOCK_FILE, Location, OvertakenError, connect
from fedauth.ledger.follower import NoContractError
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.seed import adopt_seed
from fedauth.ledger.structs import pack_terms
from fedauth.ledger.terms import Terms, show_ether
from fedauth.ledger.writer import MOST_TRIES
from fedauth.storage import locked, make_folder


def deploy_into(
    directory: Path,
    rpc: str | None,
    requester: Wallet | int,
    terms: Terms,
    budget: int,
    *,
    max_fee: float | None = None,
) -> Location:
    """Give a directory a contract, ahead of any run. A number as `requester` is a seed.

    On a development chain the requester gets its Ether for free.
    """
    with connect(directory, rpc, max_fee=max_fee) as chain:
        if isinstance(requester, int):
            requester = adopt_seed(directory, chain, requester)
        make_folder(directory)
        with locked(directory / LOCK_FILE):
            if chain.chain_id in DEVELOPMENT_CHAIN_IDS:
                fund(chain, requester, budget)
            return Location.of(establish(directory, chain, requester, terms, budget))


def establish(
    directory: Path, chain: Chain, requester: Wallet, terms: Terms, budget: int
) -> Ledger:
    """Return the directory's contract, which must have these terms, deploying it if need be.

    The address is written down before the budget is sent, so no crash can lose the escrow.
    """
    for _ in range(MOST_TRIES - 1):
        with suppress(SupersededError):
            return _establish(directory, chain, requester, terms, budget)
    return _establish(directory, chain, requester, terms, budget)


def _establish(
    directory: Path, chain: Chain, requester: Wallet, terms: Terms, budget: int
) -> Ledger:
    chain.wait_for(requester)
    if ledger := _deployed(directory, chain, requester):
        require_terms(ledger, terms)
    else:
        # Without a tag, two processes with one key could sign the very same transaction.
        tag = b"" if chain.final else secrets.token_bytes(TAG_BYTES)
        nonce = chain.nonce(requester.account)
        address = keccak(rlp.encode([bytes.fromhex(requester.account[2:]), nonce]))[12:]
        expected = Location(chain.chain_id, to_checksum_address(address), chain.head(), tag.hex())
        expected.write(directory)
        ledger = Ledger.deploy(chain, requester, terms, budget, nonce=nonce, tag=tag)
    if Location.read(directory) != Location.of(ledger):
        Location.of(ledger).write(directory)
    return ledger


def _deployed(directory: Path, chain: Chain, requester: Wallet) -> Ledger | None:
    if not (directory / LOCATION_FILE).exists():
        return None
    location = Location.read(directory)
    try:
        return location.open(chain, requester)
    except OvertakenError:
        return None
    except NoContractError as error:
        # A node that lags, or has pruned its logs, hides a contract that does exist.
        if chain.head() < location.deploy_block or chain.ether(location.address):
            raise NoContractError(
                f"{error}; use a node that has block {location.deploy_block} and its logs, "
                "or deploy into another directory"
            ) from None
        return None


def require_terms(ledger: Ledger, terms: Terms) -> None:
    """Raise unless a contract was deployed for this very task."""
    for field in fields(Terms)[: len(pack_terms(terms, ledger.version))]:
        if getattr(ledger.terms, field.name) != getattr(terms, field.name):
            ledger.require_current()
            raise InputError(
                f"the contract at {ledger.address} and this task differ in their "
                f"{field.name.replace('_', ' ')}; deploy a new contract"
            )


def require_budget(ledger: Ledger, rounds: int) -> None:
    """Raise unless the escrow can pay for every unfinished round up to round `rounds`."""
    status = ledger.status()
    if status.round - status.in_round >= rounds:
        return
    if status.closed:
        raise InputError(f"the task at {ledger.address} is closed; deploy a new contract")
    ledger.require_current()
    if rounds > ledger.terms.rounds:
        raise InputError(
            f"the contract at {ledger.address} allows {ledger.terms.rounds} rounds, not {rounds}"
        )
    if status.budget < (needed := (rounds - status.round) * ledger.terms.round_reward):
        raise InputError(
            f"the contract at {ledger.address} has {show_ether(status.budget)} in escrow, and "
            f"the remaining rounds need {show_ether(needed)}"
        )
