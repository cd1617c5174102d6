"""The little that a ledger needs of a chain, whether in this process or behind JSON-RPC."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from fedauth.errors import LedgerError
from fedauth.identity import Wallet
from fedauth.ledger.terms import show_ether

TRANSACTION_GAS_CAP = 2**24  # EIP-7825


class RevertError(LedgerError):
    """The EVM reverted. `data` is the contract's encoded reason."""

    def __init__(self, data: bytes) -> None:
        super().__init__("the chain reverted the transaction")
        self.data = data


class TooLargeError(LedgerError):
    """A transaction needs more gas, or has more bytes, than the chain allows."""


class SupersededError(LedgerError):
    """The chain changed under a request, which had no effect. Look again, and then decide."""


@dataclass(frozen=True)
class Cost:
    gas: int = 0
    fee: int = 0  # wei

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.gas + other.gas, self.fee + other.fee)


@dataclass(frozen=True)
class Log:
    block: int
    transaction: bytes
    topics: bytes  # 32 bytes each, joined
    data: bytes


@dataclass(frozen=True)
class Receipt:
    block: int
    sender: str
    cost: Cost
    created: str | None = None  # the address of a new contract


class Chain(ABC):
    """A chain that mines signed transactions and serves their logs. Accounts are checksummed."""

    chain_id: int
    final = True
    """Whether a block stands for good, and every answer is complete."""

    @property
    def name(self) -> str:
        """What a message calls it."""
        return f"chain {self.chain_id}"

    def attempts(self) -> Iterator[None]:
        """Yield each time that it is worth asking again for what the chain has withheld."""
        yield

    def finalized(self) -> float:
        """Return the last block that no reorganisation can undo."""
        return math.inf

    def grant(self, account: str, wei: int) -> bool:
        """Have a development node pay from an account of its own, and say whether it did."""
        return False

    @abstractmethod
    def head(self) -> int:
        """Return the number of the latest block."""

    @abstractmethod
    def block_hash(self, block: int) -> bytes | None:
        """Return the hash of a block, if the chain has one of that number."""

    @abstractmethod
    def ether(self, account: str) -> int:
        """Return the wei that an account holds."""

    @abstractmethod
    def nonce(self, account: str) -> int:
        """Return an account's next nonce."""

    @abstractmethod
    def wait_for(self, sender: Wallet) -> None:
        """Wait until everything that an account has sent is mined."""

    @abstractmethod
    def call(self, to: str, data: bytes, block: int | None = None) -> bytes:
        """Run a view function on the latest block, or on a node a recent one."""

    @abstractmethod
    def transact(
        self, sender: Wallet, to: str | None, data: bytes, value: int = 0, nonce: int | None = None
    ) -> Receipt:
        """Sign and mine a transaction, or raise. With `to` None, create a contract."""

    @abstractmethod
    def logs(self, address: str, first: int, last: int) -> Iterator[Log]:
        """Yield a contract's logs in order, from block `first` to block `last` inclusive."""

    @abstractmethod
    def creation_code(self, log: Log) -> bytes:
        """Return the code that a log's transaction deployed with, or nothing if it was a call."""

    @abstractmethod
    def receipt(self, log: Log) -> Receipt:
        """Return the receipt of a log's transaction."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the file or the connection."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def require_ether(account: str, held: int, needed: int) -> None:
    """Raise unless an account can cover a transaction's value and its gas."""
    if held < needed:
        raise LedgerError(
            f"{account} holds {show_ether(held)}, and the transaction needs {show_ether(needed)}; "
            "send it Ether, or pay with another key"
        )
