"""Where a round waits for its devices and trustees. Meanwhile keys can be changed."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Event

from fedauth.deployment.calls import RemoteTrustee
from fedauth.deployment.credentials import device_logins
from fedauth.deployment.link import SuperLink
from fedauth.deployment.stock import StockLink
from fedauth.errors import FedauthError, NetworkError
from fedauth.federation.settlement import Settlement
from fedauth.ledger.history import Device
from fedauth.ledger.view import LedgerView

POLL = 1  # seconds


class StoppedError(FedauthError):
    """The requester asked for a stop, and got it between rounds."""


@dataclass
class Lobby:
    link: SuperLink | StockLink
    ledger: LedgerView
    trustees: Sequence[RemoteTrustee]
    quorum: int
    grace: float
    """Seconds that the first round waits, beyond its quorum, for all the other devices."""
    patience: float

    def admit(self, devices: Mapping[str, Device]) -> None:
        """Let in these devices' keys, and no others."""
        self.link.admit(device_logins(self.ledger, devices))

    def wait(self, number: int, settlement: Settlement, stop: Event) -> None:
        """Return once a round can start."""
        give_up, quorate, told = time.monotonic() + self.patience, None, ""
        while not stop.is_set():
            self.admit(devices := settlement.eligible(number))
            enrolled, present = len(devices), len([*self.link.grid.get_node_ids()])
            lacking, now = self._lacking(present, enrolled), time.monotonic()
            count = f"{present} of {enrolled} enrolled devices are connected"
            if self.ledger.terms.bond_up_front:
                count += ", of those that have paid their bond"
            if not lacking:
                quorate = quorate or now
                if present == enrolled or now >= quorate + self.grace:
                    self.grace = 0
                    return
            elif now >= give_up:
                raise NetworkError(
                    f"round {number} needs {lacking}; after {self.patience:g} s, {count}; carry on "
                    "with --resume"
                )
            if told != (news := f"{count}; waiting for {lacking or 'the others'}"):
                logging.getLogger(__name__).info(told := news)
            stop.wait(POLL)
        raise StoppedError(f"stopped before round {number}; carry on with --resume")

    def _lacking(self, present: int, enrolled: int) -> str:
        if present < self.quorum:
            return f"{self.quorum} devices"
        if enrolled < (group := self.ledger.terms.group):  # it would pay for sums that never come
            return f"{group} enrolled devices, as privacy.group says"
        away = (f"the trustee {each.name}" for each in self.trustees if each.node() is None)
        return " and ".join(away)
