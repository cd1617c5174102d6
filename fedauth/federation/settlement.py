"""Putting rounds on the chain, again if it loses them."""

import logging
import time
from collections.abc import Callable

from fedauth.errors import InputError, LedgerError, NotReadyError
from fedauth.federation.journal import CHECKPOINT_FILE, Journal, JournalEntry
from fedauth.federation.key_changes import KeyChanges
from fedauth.federation.steady import steadily
from fedauth.ledger.chain import SupersededError
from fedauth.ledger.history import Device
from fedauth.ledger.ledger import AbandonedError, BehindError, Ledger
from fedauth.ledger.records import Record
from fedauth.ledger.writer import RefusedError as ContractRefusedError

_PAUSE = 0.5  # seconds
_MOST_LOSSES = 20  # during one step


class Settlement:
    """Every write is idempotent, so a step that fails halfway is simply done again."""

    def __init__(self, ledger: Ledger, journal: Journal, patience: float) -> None:
        """A trustee that is away is waited for, for `patience` seconds."""
        self.ledger, self.journal, self.patience = ledger, journal, patience
        self._keys = KeyChanges(ledger, journal.directory)
        self._started: tuple[int, bytes] | None = None

    def after[Result](self, number: int, read: Callable[[], Result]) -> Result:
        """Read a chain that has all of the journal's rounds up to this one, and their keys."""

        def checked() -> Result:
            if not self._has_ended(number) or self._keys.are_lost(number + 1):
                raise BehindError(f"the chain lacks round {number}, or a key")
            return read()

        return self._persisting(number + 1, lambda: steadily(self.ledger.chain, checked))

    def eligible(self, number: int) -> dict[str, Device]:
        """Return the devices that a round may select, with the trust that the last one left."""

        def read() -> dict[str, Device]:
            self._keys.note()
            return self.ledger.eligible()

        return self.after(number - 1, read)

    def in_round[Result](
        self, number: int, parent_hash: bytes, step: Callable[[], Result]
    ) -> Result:
        """See that the chain has started a round, and then do something that relies on it."""
        self._started = number, parent_hash

        def started() -> Result:
            self._start(number, parent_hash)
            try:
                return step()
            except NotReadyError:
                if self.abandoned(number):
                    raise AbandonedError from None
                raise

        return self.patiently(lambda: self._persisting(number, started))

    def patiently[Result](self, step: Callable[[], Result]) -> Result:
        """Do a step again for as long as a trustee is not ready for it."""
        end, trouble = None, ""
        while True:
            try:
                return step()
            except NotReadyError as error:
                if time.monotonic() >= (end := end or time.monotonic() + self.patience):
                    raise NotReadyError(f"{error}; carry on with --resume") from None
                if trouble != str(error):
                    logging.getLogger(__name__).warning("%s; trying again", trouble := str(error))
                time.sleep(_PAUSE)

    def mend(self) -> None:
        """Start the latest round again if the chain has lost it, since devices wait to see it."""
        if self._started and self.ledger.status().round < self._started[0]:
            self.in_round(*self._started, lambda: None)

    def finish(self, entry: JournalEntry) -> None:
        """Settle a round that has started, and publish its model."""
        number, records, approval = entry.round, entry.records, entry.approval
        if entry.abandoned:
            if records and (approval or not self.ledger.terms.trustees):
                self.ledger.pay(number, records, approval)  # as it had, before it was abandoned
            self.ledger.abandon(number)
        else:
            self.ledger.settle(number, records, entry.model_hash, approval=approval, mae=entry.mae)

    def abandoned(self, number: int) -> JournalEntry | None:
        """Return what the chain has of a round, if that was abandoned or has expired."""
        if not (found := [r for r in self.ledger.rounds() if r.number == number and r.abandoned]):
            return None
        entries = [*self.ledger.entries(number)]
        return JournalEntry(
            round=number,
            roster=[entry.identity for entry in entries],
            records=[
                Record(e.claim, e.signature, e.mae, e.valid, e.grade, e.weight) for e in entries
            ],
            reasons=["abandoned"] * len(entries),
            refusals=[],
            parent_hash=found[0].parent_hash,
            model_hash=found[0].parent_hash,
            abandoned=True,
        )

    def require_journalled(self, done: int) -> None:
        """Raise if the chain has paid for anything after round `done`, the journal's last."""
        status, folder = self.ledger.status(), self.journal.directory
        if status.round - status.in_round > done:
            raise InputError(
                f"the contract at {self.ledger.address} has settled rounds that {folder} does not "
                f"hold; restore its {CHECKPOINT_FILE}, or its summary.json if the run had ended, "
                "or else get the budget back with `chain close`"
            )
        if status.round > done and [*self.ledger.entries(status.round)]:
            raise InputError(
                f"the contract at {self.ledger.address} has paid for round {status.round}, which "
                f"{folder} does not hold; restore its {CHECKPOINT_FILE}, or give the round up with "
                "`chain abandon` and resume, or get the budget back with `chain close`"
            )

    def require_agreement(self) -> None:
        """Raise if the chain has ended one of the journal's rounds in another way."""
        for found, settled in zip(self.ledger.rounds(), self.journal.rounds(), strict=False):
            if found.model_hash and found.abandoned != settled.abandoned:
                raise LedgerError(
                    f"the chain lost round {found.number} and then ended it otherwise than "
                    f"{self.journal.directory} holds; get the budget back with `chain close`"
                )

    def _persisting[Result](self, number: int, step: Callable[[], Result]) -> Result:
        """Do a step, and if the chain lacks what came before round `number`, send that again."""
        for losses in range(_MOST_LOSSES + 1):
            try:
                if losses:
                    self._send_again(number)
                return step()
            except (BehindError, SupersededError) as error:
                failure: LedgerError = error
            except ContractRefusedError as error:
                if not self._keys.are_lost(min(number, self.ledger.status().round)):
                    raise
                failure = error
            except AbandonedError:
                self.require_agreement()
                raise AbandonedError(
                    f"round {number} was abandoned, or has expired; carry on with --resume"
                ) from None
        raise LedgerError(f"{failure}, though it was sent again")

    def _send_again(self, number: int) -> None:
        self.require_agreement()
        ended = {found.number for found in self.ledger.rounds() if found.model_hash}
        for settled in self.journal.rounds():
            if settled.round not in ended:
                logging.getLogger(__name__).warning("the chain lost round %d", settled.round)
                self._start(settled.round, settled.parent_hash)
                self.finish(settled)
        self._keys.send_again(number)

    def _start(self, number: int, parent_hash: bytes) -> None:
        if self._keys.are_lost(number) and self._has_ended(number - 1):
            self._keys.send_again(number)
        self.ledger.start_round(number, parent_hash)

    def _has_ended(self, number: int) -> bool:
        status = self.ledger.status()
        return status.round - status.in_round >= number
