"""The contract's state, rebuilt from its logs, so that reading it takes no call per device."""

from collections import Counter
from dataclasses import dataclass, field, replace

from eth_utils.address import to_checksum_address

from fedauth.ledger.abi import Event
from fedauth.ledger.records import Entry
from fedauth.ledger.structs import unpack_enrolment, unpack_entry
from fedauth.ledger.terms import NEWCOMER_TRUST


@dataclass(frozen=True)
class Device:
    """An enrolled identity: its current key, and its record under all of its keys."""

    account: str
    public_part: bytes
    trust: float = NEWCOMER_TRUST
    revoked: bool = False
    updates: int = 0
    valid_updates: int = 0
    earned: int = 0


@dataclass(frozen=True)
class Round:
    """A round that has started. It has no `model_hash` until it has finished."""

    number: int
    parent_hash: bytes
    first_block: int
    model_hash: bytes | None = None
    last_block: int | None = None


@dataclass
class History:
    """What the events so far add up to. Of the entries, it keeps only the latest round's."""

    devices: dict[str, Device] = field(default_factory=dict)
    identities: dict[str, str] = field(default_factory=dict)  # by account, retired ones too
    balances: Counter[str] = field(default_factory=Counter)
    rounds: dict[int, Round] = field(default_factory=dict)
    latest_entries: list[Entry] = field(default_factory=list)
    refund: int | None = None

    def apply(self, event: Event) -> None:
        match event.name, event.values:
            case "UpdateRecorded", (_, number, *_):
                self._record(unpack_entry(event, self.rounds[number].parent_hash))
            case "RoundStarted", (number, parent_hash):
                self.rounds[number] = Round(number, parent_hash, event.log.block)
                self.latest_entries = []
            case "RoundFinished", (number, model_hash):
                self.rounds[number] = replace(
                    self.rounds[number], model_hash=model_hash, last_block=event.log.block
                )
            case "DeviceEnrolled" | "KeyRotated", (struct,):
                new = unpack_enrolment(struct)
                device = self.devices.get(new.identity, Device(new.account, new.public_part))
                self.devices[new.identity] = replace(
                    device, account=new.account, public_part=new.public_part, revoked=False
                )
                self.identities[new.account] = new.identity
            case "KeyRevoked", (identity,):
                self.devices[identity.hex()] = replace(self.devices[identity.hex()], revoked=True)
            case "RewardWithdrawn", (account, amount):
                self.balances[to_checksum_address(account)] -= amount
            case "TaskClosed", (refund,):
                self.refund = refund

    def _record(self, entry: Entry) -> None:
        device = self.devices[entry.identity]
        self.devices[entry.identity] = replace(
            device,
            trust=entry.trust,
            updates=device.updates + 1,
            valid_updates=device.valid_updates + entry.valid,
            earned=device.earned + entry.reward,
        )
        self.balances[entry.account] += entry.reward
        self.latest_entries.append(entry)
