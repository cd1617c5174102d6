"""The contract's state, rebuilt from its logs, so that reading it takes no call per device."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from eth_utils.address import to_checksum_address

from fedauth.ledger.abi import Event
from fedauth.ledger.events import unpack_enrolment, unpack_entry
from fedauth.ledger.records import Enrolment, Entry
from fedauth.ledger.structs import unpack_mae
from fedauth.ledger.terms import NEWCOMER_TRUST, Terms


@dataclass(frozen=True)
class Device:
    """An enrolled identity: its current key, and its record under all of its keys, in wei."""

    account: str
    public_part: bytes
    trust: float = NEWCOMER_TRUST
    revoked: bool = False
    updates: int = 0
    valid_updates: int = 0
    earned: int = 0
    """All of its rewards, also those that went into its bond."""
    bond: int = 0
    """What it has at stake now."""
    paid_in: int = 0
    forfeited: int = 0


@dataclass(frozen=True)
class RoundHistory:
    """A round that has started. It has no `model_hash` until it has ended."""

    number: int
    parent_hash: bytes
    first_block: int
    model_hash: bytes | None = None
    last_block: int | None = None
    abandoned: bool = False
    evidence: bytes | None = None
    """What its approval vouched for, once the first of its records are paid."""
    mae: float = math.inf
    """Of the aggregate."""


@dataclass
class History:
    """What the events so far add up to. Of the entries, it keeps only the latest round's."""

    terms: Terms
    requester: str
    devices: dict[str, Device] = field(default_factory=dict)
    identities: dict[str, str] = field(default_factory=dict)  # by account, retired ones too
    balances: Counter[str] = field(default_factory=Counter)
    rounds: dict[int, RoundHistory] = field(default_factory=dict)
    latest_entries: list[Entry] = field(default_factory=list)
    refund: int | None = None
    events: int = 0

    @property
    def open_round(self) -> RoundHistory | None:
        latest = self.rounds.get(len(self.rounds))
        return latest if latest and latest.model_hash is None else None

    @property
    def is_over(self) -> bool:
        """Whether no record can follow."""
        ran_out = len(self.rounds) == self.terms.rounds and not self.open_round
        return ran_out or self.refund is not None

    def apply(self, event: Event) -> None:
        self.events += 1
        match event.name, event.values:
            case "UpdateRecorded", (_, number, *_):
                self._record(unpack_entry(event, self.rounds[number].parent_hash))
            case "RoundStarted", (number, parent_hash):
                self.rounds[number] = RoundHistory(number, parent_hash, event.log.block)
                self.latest_entries = []
            case "RoundApproved", (number, evidence):
                self.rounds[number] = replace(self.rounds[number], evidence=evidence)
            case "RoundFinished", (number, model_hash, *measured):
                mae = unpack_mae(*measured) if measured else math.inf
                self._end(number, event, model_hash=model_hash, mae=mae)
            case "RoundAbandoned", (number,):
                self._end(number, event, model_hash=self.rounds[number].parent_hash, abandoned=True)
            case "DeviceEnrolled" | "KeyRotated", (struct,):
                self._pin(unpack_enrolment(struct))
            case "KeyRevoked", (identity,):
                self._free_bond(identity.hex())
                self._change(identity.hex(), revoked=True)
            case "BondPosted", (account, amount):
                identity = self.identities[to_checksum_address(account)]
                self._credit(identity, amount, paid_in=self.devices[identity].paid_in + amount)
            case "BondForfeited", (account, amount):
                identity = self.identities[to_checksum_address(account)]
                self._change(identity, bond=0, forfeited=self.devices[identity].forfeited + amount)
            case "RewardWithdrawn", (account, amount):
                self.balances[to_checksum_address(account)] -= amount
            case "TaskClosed" | "TaskLapsed", (refund,):
                self.refund = refund
                if event.name == "TaskLapsed":
                    self.balances[self.requester] += refund
                self._free_bonds_if_over()

    def _record(self, entry: Entry) -> None:
        device = self.devices[entry.identity]
        self._credit(
            entry.identity,
            entry.reward,
            trust=entry.trust,
            updates=device.updates + 1,
            valid_updates=device.valid_updates + entry.valid,
            earned=device.earned + entry.reward,
        )
        self.latest_entries.append(entry)

    def _pin(self, new: Enrolment) -> None:
        self.devices.setdefault(new.identity, Device(new.account, new.public_part))
        self._free_bond(new.identity)
        self._change(new.identity, account=new.account, public_part=new.public_part, revoked=False)
        self.identities[new.account] = new.identity

    def _end(self, number: int, event: Event, **outcome: Any) -> None:
        self.rounds[number] = replace(self.rounds[number], last_block=event.log.block, **outcome)
        self._free_bonds_if_over()

    def _credit(self, identity: str, amount: int, **changes: Any) -> None:
        """Fill a device's bond, and add the rest to its balance."""
        device = self.devices[identity]
        bonded = min(amount, self.terms.bond - device.bond)
        self.balances[device.account] += amount - bonded
        self._change(identity, bond=device.bond + bonded, **changes)

    def _free_bonds_if_over(self) -> None:
        if self.is_over:
            for identity in self.devices:
                self._free_bond(identity)

    def _free_bond(self, identity: str) -> None:
        if (device := self.devices[identity]).bond:
            self.balances[device.account] += device.bond
            self._change(identity, bond=0)

    def _change(self, identity: str, **changes: Any) -> None:
        self.devices[identity] = replace(self.devices[identity], **changes)
