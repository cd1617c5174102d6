"""Writing to a task's contract, on either kind of chain."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from typing import Any, Self

from fedauth.errors import LedgerError, SignatureError
from fedauth.identity import Wallet, identity_bytes
from fedauth.ledger import abi
from fedauth.ledger.chain import Chain, RevertError
from fedauth.ledger.history import History
from fedauth.ledger.records import Enrolment, Entry, Record, verify_enrolment
from fedauth.ledger.structs import Struct, pack_enrolment, pack_mae, pack_record
from fedauth.ledger.terms import Terms
from fedauth.ledger.view import LedgerView, parse_address

# Upper bounds, with room for a node's own margin. They set the size of a batch.
CALL_GAS, RECORD_GAS, ENROLMENT_GAS = 150_000, 25_000, 80_000
LARGEST_BATCH = 500  # nodes refuse a transaction of over 128 KiB


class Ledger(LedgerView):
    """A task's contract, as its requester uses it.

    Every write is idempotent. Called again after a crash at any point, it sends only what the
    chain lacks and gives the same answer; it raises if the chain holds something else.
    """

    def __init__(
        self, chain: Chain, address: str, requester: Wallet | None = None, *, deploy_block: int = 0
    ) -> None:
        super().__init__(chain, address, deploy_block=deploy_block)
        if requester and requester.account != self.requester_account:
            raise LedgerError(
                f"the requester of {self.address} is {self.requester_account}, "
                f"not {requester.account}"
            )
        self._requester = requester
        self.gas_used = 0
        """By the transactions that this object has sent."""

    @classmethod
    def deploy(cls, chain: Chain, requester: Wallet, terms: Terms, budget: int) -> Self:
        """Create a new contract with `budget` wei in escrow.

        To find the same one again after a crash, use `directory.establish`.
        """
        with _explaining():
            receipt = chain.transact(requester, None, abi.encode_creation(astuple(terms)), budget)
        return cls(chain, str(receipt.created), requester, deploy_block=receipt.block)

    def top_up(self, budget: int) -> None:
        """Raise the unspent budget to `budget` wei, if it is lower."""
        self._caught_up()
        if (missing := budget - self.status().budget) > 0:
            self._send("fund", value=missing)

    def enrol(self, enrolments: Iterable[Enrolment]) -> None:
        """Pin the keys that the chain has not seen, each checked against its identity."""
        known = self._caught_up().identities
        new = [e for e in dict.fromkeys(enrolments) if known.get(e.account) != e.identity]
        for batch in self._batches([self._checked(e) for e in new], ENROLMENT_GAS):
            self._send("enrol", batch)

    def rotate(self, enrolment: Enrolment) -> None:
        """Between rounds, give an identity a new key. Its trust carries over."""
        device = self._caught_up().devices.get(enrolment.identity)
        if not device or device.revoked or device.account != enrolment.account:
            self._send("rotate", self._checked(enrolment))

    def revoke(self, identity: str) -> None:
        """Between rounds, stop an identity's key from earning. Its balance stays."""
        device = self._caught_up().devices.get(identity)
        if not (device and device.revoked):
            self._send("revoke", identity_bytes(identity))

    def start_round(self, number: int, parent_hash: bytes) -> None:
        """Open a round. The first is 1, and publishes the initial model's hash."""
        started = self._caught_up().rounds.get(number)
        if not started:
            self._send("startRound", number, parent_hash)
        elif started.parent_hash != parent_hash:
            raise LedgerError(f"round {number} started on the chain from another model")

    def settle(self, number: int, records: Sequence[Record], model_hash: bytes) -> list[Entry]:
        """Record a round's updates and finish it. Return their entries, in the same order."""
        if not (started := self._caught_up().rounds.get(number)):
            raise LedgerError(f"round {number} has not started")
        missing = self._unrecorded(number, records)
        if started.model_hash is None:
            *batches, last = self._batches([pack_record(r) for r in missing], RECORD_GAS) or [[]]
            for batch in batches:
                self._send("settle", number, batch)
            self._send("finishRound", number, last, model_hash)
        elif missing or started.model_hash != model_hash:
            raise LedgerError(f"round {number} finished on the chain with another result")
        entries = self._entries_by_identity(number)
        return [entries[record.claim.identity] for record in records]

    def withdraw(self, account: str, payer: Wallet | None = None) -> None:
        """Send an account its balance, if it has one. `payer`, or the requester, pays the gas."""
        account = parse_address(account)
        if self._caught_up(payer).balances[account]:
            self._send("withdraw", account, sender=payer)

    def close(self) -> int:
        """Between rounds, end the task. Return the wei that went back to the requester."""
        if self._caught_up().refund is None:
            self._send("close")
        return self._sync().refund or 0

    def _unrecorded(self, number: int, records: Sequence[Record]) -> list[Record]:
        missing = {record.claim.identity: record for record in records}
        if len(missing) < len(records):
            raise LedgerError(f"round {number}: a device has more than one record")
        for identity, entry in self._entries_by_identity(number).items():
            record = missing.pop(identity, None)
            held = entry.claim, pack_mae(entry.mae), entry.valid
            if not record or held != (record.claim, pack_mae(record.mae), record.valid):
                raise LedgerError(f"round {number}: the chain has another record for {identity}")
        return list(missing.values())

    def _entries_by_identity(self, number: int) -> dict[str, Entry]:
        history = self._sync()
        entries = history.latest_entries if number == len(history.rounds) else self.entries(number)
        return {entry.identity: entry for entry in entries}

    def _checked(self, enrolment: Enrolment) -> Struct:
        try:
            verify_enrolment(enrolment, self.domain, self.terms.centre_key)
        except SignatureError as error:
            raise SignatureError(f"the enrolment of {enrolment.identity}: {error}") from None
        return pack_enrolment(enrolment)

    def _batches(self, structs: list[Struct], gas_each: int) -> list[list[Struct]]:
        size = max(1, min(LARGEST_BATCH, (self.chain.gas_limit - CALL_GAS) // gas_each))
        return [structs[start : start + size] for start in range(0, len(structs), size)]

    def _caught_up(self, sender: Wallet | None = None) -> History:
        """Return the history, once whatever was sent before a crash has been mined."""
        self.chain.wait_for(self._signer(sender).account)
        return self._sync()

    def _send(
        self, function: str, *arguments: Any, sender: Wallet | None = None, value: int = 0
    ) -> None:
        data = abi.encode_call(function, *arguments)
        with _explaining():
            receipt = self.chain.transact(self._signer(sender), self.address, data, value)
        self.gas_used += receipt.gas_used

    def _signer(self, sender: Wallet | None) -> Wallet:
        if not (signer := sender or self._requester):
            raise LedgerError("this ledger was opened without a key, so it can only be read")
        return signer


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except RevertError as error:
        raise LedgerError(f"the contract refused: {abi.explain(error.data)}") from None
