"""Reading a task's contract, which takes no key."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fedauth.errors import InputError, LedgerError
from fedauth.ledger import abi
from fedauth.ledger.chain import Chain, Cost, Log, SupersededError
from fedauth.ledger.events import unpack_entry, unpack_terms
from fedauth.ledger.follower import Follower, find_creation
from fedauth.ledger.history import Device, History, RoundHistory
from fedauth.ledger.records import Domain, Entry
from fedauth.ledger.structs import pack_terms
from fedauth.ledger.terms import parse_address


class UnknownCodeError(LedgerError):
    """A contract logs as fedauth's does, but has other code."""


@dataclass(frozen=True)
class Status:
    """Where a task stands. In mid-round, `model_hash` is the round's parent."""

    round: int
    in_round: bool
    closed: bool
    model_hash: bytes
    budget: int

    @property
    def open_round(self) -> tuple[int, bytes] | None:
        """The number and parent hash of the round in progress, if there is one."""
        return (self.round, self.model_hash) if self.in_round else None


@dataclass(frozen=True)
class Costs:
    """What a task's transactions took, its deployment included."""

    by_account: dict[str, Cost]
    """By the account that sent them, and so paid."""

    @property
    def total(self) -> Cost:
        return sum(self.by_account.values(), Cost())


class LedgerView:
    """A contract's terms, state and history. Each answer reflects the chain's latest block."""

    def __init__(self, chain: Chain, address: str, *, deploy_block: int = 0) -> None:
        """`deploy_block` is any block up to the contract's first; it saves searching the rest."""
        self.chain = chain
        self.address = parse_address(address)
        self.domain = Domain(chain.chain_id, self.address)
        created = find_creation(chain, self.address, deploy_block)
        requester, terms, _ = created.values
        self.requester_account = parse_address(requester)
        self.terms = unpack_terms(terms)
        self.version = created.version
        self.deploy_block = created.log.block
        self._creation = created.log
        self._follower = Follower(chain, self.address, created)
        self._history = History(self.terms, self.requester_account)

    def creation_code(self) -> bytes:
        """Return the data of the transaction that deployed the contract."""
        return self.chain.creation_code(self._creation)

    def require_known_code(self) -> None:
        """Raise unless the contract's code is this fedauth's or a released one's."""
        # The code that created the contract vouches for its storage and immutables as well.
        code = self.creation_code()
        if not abi.is_creation(code, self.version, pack_terms(self.terms, self.version)):
            raise UnknownCodeError(
                f"the code of the contract at {self.address} is neither this version of "
                "fedauth's nor an earlier release's"
            )

    def require_current(self) -> None:
        """Raise if the contract is an earlier release's, on which no more rounds can run."""
        if self.version != abi.VERSION:
            raise InputError(
                f"the contract at {self.address} is an earlier release's, and can run no more "
                "rounds; get its escrow back with `fedauth chain close`, and deploy again in "
                "another directory"
            )

    def status(self) -> Status:
        """Ask the contract where the task stands. This reads no history."""
        number, phase, model_hash, budget = self._call("status")
        return Status(number, phase == 1, phase == 2, model_hash, budget)

    def deadline(self) -> int:
        """Return the Unix time after which anyone may expire the latest round."""
        self.require_current()
        return int(self._call("deadline")[0])

    def devices(self) -> dict[str, Device]:
        """Return every enrolled device by identity, revoked ones included."""
        return dict(self._sync().devices)

    def eligible(self) -> dict[str, Device]:
        """Return the devices whose records the contract takes: not revoked, and bonded if due."""
        due = self.terms.bond * self.terms.bond_up_front
        return {i: d for i, d in self._sync().devices.items() if not d.revoked and d.bond >= due}

    def rounds(self) -> list[RoundHistory]:
        """Return the rounds that have started, with their model hashes."""
        return list(self._sync().rounds.values())

    def balance(self, account: str) -> int:
        """Return the wei that an account can withdraw. Its bond joins that when it is freed."""
        return self._sync().balances[parse_address(account)]

    def balances(self) -> dict[str, int]:
        """Return the balance of every account that is owed anything."""
        return dict(+self._sync().balances)

    def accounts(self, name: str) -> list[str]:
        """Return every account that an identity has had, or the account that `name` is."""
        if name.startswith("0x"):
            return [parse_address(name)]
        found = [account for account, owner in self._sync().identities.items() if owner == name]
        if not found:
            raise InputError(f"{name!r} is neither an enrolled identity nor an address")
        return found

    def entries(self, number: int | None = None, *, final: bool = False) -> Iterator[Entry]:
        """Yield the entries of one round, or of all, in the chain's order.

        With `final`, only those that the chain can no longer lose.
        """
        last = self.chain.finalized() if final else math.inf
        logs, rounds = self._logs(number), self._history.rounds
        for event in map(abi.decode_log, (log for log in logs if log.block <= last)):
            if event.name == "UpdateRecorded" and number in (None, event.values[1]):
                yield unpack_entry(event, rounds[event.values[1]].parent_hash)

    def events(self) -> Iterator[abi.Event]:
        """Yield everything that the contract has logged."""
        if self.chain.final:  # without building a history, which altered logs may not allow
            logs = self.chain.logs(self.address, self.deploy_block, self.chain.head())
            return map(abi.decode_log, logs)
        return map(abi.decode_log, self._logs())

    def costs(self, last_block: float = math.inf) -> Costs:
        """Return the gas and fees of the task's transactions. It reads a receipt for each."""
        costs: defaultdict[str, Cost] = defaultdict(Cost)
        logs = {log.transaction: log for log in self._logs() if log.block <= last_block}
        for log in logs.values():
            receipt = self.chain.receipt(log)
            costs[receipt.sender] += receipt.cost
        return Costs(dict(costs))

    def deployment_cost(self) -> Cost:
        return self.chain.receipt(self._creation).cost

    def _call(self, function: str) -> tuple[Any, ...]:
        return abi.decode_result(function, self.chain.call(self.address, abi.encode_call(function)))

    def _logs(self, number: int | None = None) -> Iterator[Log]:
        """Return the logs of the blocks of one round, or of all, that the history covers."""
        for _ in self.chain.attempts():
            rounds = self._sync().rounds
            first, last = self._follower.first, self._follower.last
            if number is not None:
                if not (found := rounds.get(number)):
                    return iter([])
                first, last = found.first_block, found.last_block or last
            with suppress(SupersededError):
                return self._follower.read(first, last)
        raise LedgerError(f"{self.chain.name} keeps being reorganised while it is read")

    def _sync(self) -> History:
        """Catch up with the blocks since the last look, whoever wrote or replaced them."""
        try:
            reorganised, logs = self._follower.advance()
            if reorganised:
                self._history = History(self.terms, self.requester_account)
            for log in logs:
                self._history.apply(abi.decode_log(log))
        except BaseException:  # a block may be half applied
            self._follower.rewind()
            self._history = History(self.terms, self.requester_account)
            raise
        return self._history
