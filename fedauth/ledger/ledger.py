"""Writing to a task's contract, on either kind of chain."""

import hmac
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

from fedauth.errors import InputError, LedgerError, SignatureError
from fedauth.identity import Wallet, identity_bytes
from fedauth.ledger import abi
from fedauth.ledger.chain import Chain
from fedauth.ledger.history import RoundHistory
from fedauth.ledger.records import Approval, Enrolment, Entry, Record, verify_enrolment
from fedauth.ledger.structs import (
    NOTHING,
    Struct,
    folds,
    pack_enrolment,
    pack_mae,
    pack_record,
    pack_signature,
    pack_terms,
)
from fedauth.ledger.terms import Terms, parse_address
from fedauth.ledger.writer import Writer, explaining, in_batches, step

# The first sizes to try. Nodes refuse a transaction of over 128 KiB.
RECORD_BATCH, ENROLMENT_BATCH = 400, 150


class BehindError(LedgerError):
    """The chain lacks an earlier step, as after a reorganisation. Send the lost rounds again."""


class AbandonedError(LedgerError):
    """A round was abandoned or expired, so it takes no more records and no model."""


class Ledger(Writer):
    """A task's contract, as its requester uses it.

    Every write is idempotent. Called again after a crash at any point, it sends only what the
    chain lacks and gives the same answer; it raises if the chain holds something else.
    """

    @classmethod
    def deploy(
        cls,
        chain: Chain,
        requester: Wallet,
        terms: Terms,
        budget: int,
        *,
        nonce: int | None = None,
        tag: bytes = b"",
    ) -> Self:
        """Create a new contract with `budget` wei in escrow.

        To find the same one again after a crash, use `escrow.establish`.
        """
        code = abi.encode_creation(pack_terms(terms, abi.VERSION))
        with explaining():
            receipt = chain.transact(requester, None, code + tag, budget, nonce)
        ledger = cls(chain, str(receipt.created), requester, deploy_block=receipt.block)
        ledger.spent = receipt.cost
        return ledger

    def secret(self, purpose: str) -> int:
        """Return a seed that only this task's requester can know."""
        message = self.domain.separator + purpose.encode()
        return int.from_bytes(hmac.digest(self._signer(None).secret, message, "sha256"))

    @step
    def top_up(self, budget: int) -> None:
        """Raise the unspent budget to `budget` wei, if it is lower."""
        self._caught_up()
        if (missing := budget - self.status().budget) > 0:
            self._send("fund", value=missing)

    def enrol(self, enrolments: Iterable[Enrolment]) -> None:
        """Pin the keys that the chain has not seen, each checked against its identity."""
        self._enrol(list(dict.fromkeys(enrolments)))

    @step
    def _enrol(self, enrolments: list[Enrolment]) -> None:
        known = self._caught_up().identities
        new = [e for e in enrolments if known.get(e.account) != e.identity]
        if structs := [self._checked(e) for e in new]:
            in_batches(len(new), ENROLMENT_BATCH, lambda i, j: self._send("enrol", structs[i:j]))

    @step
    def rotate(self, enrolment: Enrolment) -> None:
        """Between rounds, give an identity a new key. Its trust carries over, but not its bond."""
        device = self._caught_up().devices.get(enrolment.identity)
        if not device or device.revoked or device.account != enrolment.account:
            self._send("rotate", self._checked(enrolment))

    @step
    def revoke(self, identity: str) -> None:
        """Between rounds, stop an identity's key from earning. Its balance and bond stay its."""
        device = self._caught_up().devices.get(identity)
        if not (device and device.revoked):
            self._send("revoke", identity_bytes(identity))

    @step
    def post_bond(self, account: str, payer: Wallet | None = None, *, again: bool = False) -> int:
        """Pay in what an account's bond lacks, and return that many wei. It goes back to `account`.

        A device that has forfeited a bond gets another only with `again`.
        """
        account, history = parse_address(account), self._caught_up(payer)
        device = history.devices.get(history.identities.get(account, ""))
        if not device or device.revoked or device.account != account:
            raise InputError(f"the key of {account} is not enrolled, or was revoked")
        missing = self.terms.bond - device.bond
        if not missing or history.is_over or (device.forfeited and not again):
            return 0
        self._send("postBond", account, sender=payer, value=missing)
        return missing

    @step
    def start_round(self, number: int, parent_hash: bytes) -> None:
        """Open a round. The first is 1, and publishes the initial model's hash."""
        history = self._caught_up()
        if started := history.rounds.get(number):
            if started.parent_hash != parent_hash:
                raise LedgerError(f"round {number} started on the chain from another model")
            return
        self.require_current()
        ended = len(history.rounds) - bool(history.open_round)
        if ended < number - 1 and not history.is_over:
            raise BehindError(f"round {number} cannot start: round {ended + 1} has not finished")
        self._send("startRound", number, parent_hash)

    @step
    def pay(
        self, number: int, records: Sequence[Record], approval: Approval | None = None
    ) -> list[Entry]:
        """Record and pay all of a round's updates, and leave it open. Return their entries."""
        started, missing = self._unrecorded(number, records, approval)
        unapproved = started.evidence is None and (self.terms.trustees or _evidence(approval))
        if missing or (unapproved and (started.model_hash is None or started.abandoned)):
            self._send_records(started, missing, approval, None)
        return self._entries_of(number, records)

    @step
    def settle(
        self,
        number: int,
        records: Sequence[Record],
        model_hash: bytes,
        *,
        approval: Approval | None = None,
        mae: float = math.inf,
    ) -> list[Entry]:
        """Do whatever of `pay` is missing, and finish the round with its model's hash and MAE."""
        started, missing = self._unrecorded(number, records, approval)
        if missing or started.abandoned or started.model_hash != model_hash:
            self._send_records(started, missing, approval, (model_hash, pack_mae(mae)))
        return self._entries_of(number, records)

    @step
    def abandon(self, number: int) -> None:
        """End an open round with its parent model. Its number is used up; what it paid stays."""
        if not (started := self._caught_up().rounds.get(number)):
            raise BehindError(f"round {number} has not started")
        if started.model_hash is None and self.version == 1:
            self._send("finishRound", number, [], started.parent_hash)
        elif started.model_hash is None:
            self._send("abandon", number)
        elif not (started.abandoned or started.model_hash == started.parent_hash):
            raise LedgerError(f"round {number} has finished, and cannot be abandoned")

    @step
    def expire(self, payer: Wallet | None = None) -> int | None:
        """Abandon the open round, if any, after its deadline. Anyone may. Return its number."""
        if not (started := self._caught_up(payer).open_round):
            return None
        self.require_current()
        self._send("expire", started.number, sender=payer)
        return started.number

    @step
    def withdraw(self, account: str, payer: Wallet | None = None) -> None:
        """Send an account its balance, if it has one. `payer`, or the requester, pays the gas."""
        account = parse_address(account)
        if self._caught_up(payer).balances[account]:
            self._send("withdraw", account, sender=payer)

    @step
    def close(self) -> int:
        """End the task and any open round. Return the wei that went back to the requester."""
        history = self._caught_up()
        if history.refund is None:
            if history.open_round and self.version == 1:
                self.abandon(history.open_round.number)
            self._send("close")
        return self._sync().refund or 0

    @step
    def lapse(self, payer: Wallet | None = None) -> None:
        """Close a bonded task that its requester has left, which frees the bonds. Anyone may."""
        if self._caught_up(payer).refund is None:
            self.require_current()
            self._send("lapse", sender=payer)

    def _unrecorded(
        self, number: int, records: Sequence[Record], approval: Approval | None
    ) -> tuple[RoundHistory, list[Record]]:
        if not (started := self._caught_up().rounds.get(number)):
            raise BehindError(f"round {number} has not started")
        if approval and started.evidence not in (None, approval.evidence):
            raise LedgerError(f"round {number} was approved on the chain with other evidence")
        missing = {record.claim.identity: record for record in records}
        if len(missing) < len(records):
            raise LedgerError(f"round {number}: a device has more than one record")
        for identity, entry in self._entries_by_identity(number).items():
            record = missing.pop(identity, None)
            if not record or _comparable(record) != _comparable(entry.record):
                raise LedgerError(f"round {number}: the chain has another record for {identity}")
        return started, list(missing.values())

    def _send_records(
        self,
        started: RoundHistory,
        records: list[Record],
        approval: Approval | None,
        result: tuple[bytes, int] | None,
    ) -> None:
        """Send the rest of a round's records, and with the last of them any result."""
        if started.abandoned:
            raise AbandonedError(f"round {started.number} was abandoned, or expired")
        if started.model_hash is not None:
            raise LedgerError(f"round {started.number} finished on the chain with another result")
        self.require_current()
        structs = [pack_record(record) for record in records]
        remainders = folds(structs) if self.terms.trustees else [NOTHING] * (len(structs) + 1)
        signatures = [pack_signature(s) for s in approval.signatures] if approval else []

        def send(start: int, end: int) -> None:
            batch = structs[start:end], remainders[end], _evidence(approval) or NOTHING, signatures
            if result and end == len(structs):
                self._send("finishRound", started.number, batch, *result)
            else:
                self._send("pay", started.number, batch)

        in_batches(len(structs), RECORD_BATCH, send)

    def _entries_of(self, number: int, records: Sequence[Record]) -> list[Entry]:
        entries = self._entries_by_identity(number)
        if any(record.claim.identity not in entries for record in records):
            raise BehindError(f"the chain has lost records of round {number}")
        return [entries[record.claim.identity] for record in records]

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


def _evidence(approval: Approval | None) -> bytes | None:
    return approval.evidence if approval and approval.evidence != NOTHING else None


def _comparable(record: Record) -> Record:
    return replace(record, signature=b"", mae=pack_mae(record.mae))
