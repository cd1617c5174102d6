"""A directory's ledger: `ledger.json` says where the contract is, `chain.sqlite` may hold it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Annotated, Self

import rlp  # type: ignore[import-untyped]
from eth_hash.auto import keccak
from eth_utils.address import to_checksum_address
from pydantic import Field, TypeAdapter, ValidationError

from fedauth.errors import InputError
from fedauth.identity import Wallet, seeded_requester
from fedauth.ledger.chain import Chain
from fedauth.ledger.development import (
    DEVELOPMENT_CHAIN_IDS,
    LOCAL_CHAIN_ID,
    fund,
    require_development,
)
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.records import Domain
from fedauth.ledger.terms import Terms, show_ether
from fedauth.ledger.view import NoContractError
from fedauth.storage import Format

CHAIN_FILE = "chain.sqlite"
LOCATION_FILE = "ledger.json"
SEED_FILE = "seed.json"
_FORMAT = Format("ledger", 1)
_SEED_FORMAT = Format("seed", 1)


@dataclass(frozen=True)
class Location:
    """Where a contract is. It names no node, so it can be handed to anyone."""

    chain_id: Annotated[int, Field(ge=1, lt=2**256)]
    address: Annotated[str, Field(pattern="^0x[0-9a-fA-F]{40}$")]
    deploy_block: Annotated[int, Field(ge=0, lt=2**63)]

    @classmethod
    def read(cls, directory: Path) -> Self:
        path = directory / LOCATION_FILE
        try:
            return TypeAdapter(cls).validate_python(_FORMAT.read_json(path))
        except ValidationError:
            raise InputError(f"{path}: damaged, or not a fedauth ledger file") from None

    @classmethod
    def of(cls, ledger: Ledger) -> Self:
        return cls(ledger.chain.chain_id, ledger.address, ledger.deploy_block)

    @property
    def domain(self) -> Domain:
        return Domain(self.chain_id, self.address)

    def write(self, directory: Path) -> None:
        _FORMAT.write_json(directory / LOCATION_FILE, asdict(self))

    def open(self, chain: Chain, requester: Wallet | None = None) -> Ledger:
        if chain.chain_id != self.chain_id:
            raise InputError(
                f"the contract is on chain {self.chain_id}, not on chain {chain.chain_id}; "
                "check --rpc and FEDAUTH_RPC_URL"
            )
        return Ledger(chain, self.address, requester, deploy_block=self.deploy_block)


def connect(directory: Path, rpc: str | None) -> Chain:
    """Return the node at `rpc`, or else the directory's own chain, created if need be."""
    # Each client takes a good part of a second to import, and a process needs only one.
    if rpc:
        from fedauth.ledger.remote import RemoteChain

        return RemoteChain(rpc)
    from fedauth.ledger.local import LocalChain

    return LocalChain(directory / CHAIN_FILE)


@contextmanager
def open_ledger(
    directory: Path, rpc: str | None = None, requester: Wallet | None = None
) -> Iterator[Ledger]:
    """Open the contract that a directory names. `rpc` counts only if that is on a node."""
    location = Location.read(directory)
    local = location.chain_id == LOCAL_CHAIN_ID
    if local and not (directory / CHAIN_FILE).is_file():
        raise InputError(f"{directory / CHAIN_FILE}: no such file")
    if not (local or rpc):
        raise InputError(
            f"{directory}: its contract is on chain {location.chain_id}; "
            "name a node with --rpc or FEDAUTH_RPC_URL"
        )
    with connect(directory, None if local else rpc) as chain:
        yield location.open(chain, requester)


def deploy_into(
    directory: Path, rpc: str | None, requester: Wallet | int, terms: Terms, budget: int
) -> Location:
    """Give a directory a contract, ahead of any run. A number as `requester` is a seed.

    On a development chain the requester gets its Ether from the faucet.
    """
    with connect(directory, rpc) as chain:
        if isinstance(requester, int):
            requester = adopt_seed(directory, chain, requester)
        if chain.chain_id in DEVELOPMENT_CHAIN_IDS:
            fund(chain, requester, budget)
        return Location.of(establish(directory, chain, requester, terms, budget))


def adopt_seed(directory: Path, chain: Chain, seed: int) -> Wallet:
    """Note that a directory's keys follow from `seed`, and return its requester's."""
    require_development(chain)
    if not (directory / SEED_FILE).exists():
        _SEED_FORMAT.write_json(directory / SEED_FILE, {"seed": seed})
    if seeded_requester(seed) != simulated_requester(directory):
        raise InputError(f"{directory} belongs to another seed; choose another with --out")
    return seeded_requester(seed)


def simulated_requester(directory: Path) -> Wallet:
    """Return the requester's key of a simulation, which follows from its seed."""
    try:
        return seeded_requester(_SEED_FORMAT.read_json(directory / SEED_FILE)["seed"])
    except (InputError, KeyError):
        raise InputError(
            f"{directory} holds no simulation's seed; name a key file with --key"
        ) from None


def establish(
    directory: Path, chain: Chain, requester: Wallet, terms: Terms, budget: int
) -> Ledger:
    """Return the directory's contract, which must have these terms, deploying it if need be.

    The address is written down before the budget is sent, so no crash can lose the escrow.
    """
    chain.wait_for(requester.account)
    if (directory / LOCATION_FILE).exists():
        location = Location.read(directory)
        try:
            ledger = location.open(chain, requester)
        except NoContractError as error:
            # A node that lags, or has pruned its logs, hides a contract that does exist.
            if chain.head() < location.deploy_block or chain.ether(location.address):
                raise NoContractError(
                    f"{error}; use a node that has block {location.deploy_block} and its logs, "
                    "or deploy into another directory"
                ) from None
        else:
            require_terms(ledger, terms)
            return ledger
    creator = bytes.fromhex(requester.account[2:])
    address = keccak(rlp.encode([creator, chain.nonce(requester.account)]))[12:]
    Location(chain.chain_id, to_checksum_address(address), chain.head()).write(directory)
    ledger = Ledger.deploy(chain, requester, terms, budget)
    Location.of(ledger).write(directory)
    return ledger


def require_terms(ledger: Ledger, terms: Terms) -> None:
    """Raise unless a contract was deployed for this very task."""
    for field in fields(Terms):
        if getattr(ledger.terms, field.name) != getattr(terms, field.name):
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
    if status.budget < (needed := (rounds - status.round) * ledger.terms.round_reward):
        raise InputError(
            f"the contract at {ledger.address} has {show_ether(status.budget)} in escrow, and "
            f"the remaining rounds need {show_ether(needed)}"
        )
