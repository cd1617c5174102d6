"""One device of a real task: what it checks before it joins, and what it is told."""

import logging
import time
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from flwr.app import Context, Message
from flwr.clientapp import ClientApp

from fedauth.app.agreement import DEFAULT_SEATS, Agreement
from fedauth.app.client import Client, client_app
from fedauth.deployment import attendance
from fedauth.deployment.address import Address
from fedauth.deployment.attendance import attend, is_over
from fedauth.deployment.credentials import node_key
from fedauth.deployment.invitation import Invitation
from fedauth.deployment.node import FleetClient
from fedauth.errors import InputError
from fedauth.federation.client import Signer
from fedauth.federation.messages import round_of
from fedauth.federation.steady import steadily
from fedauth.identity import DeviceKey
from fedauth.ledger.records import Entry
from fedauth.ledger.terms import ONE, Incentives, Terms, show_ether
from fedauth.ledger.view import LedgerView
from fedauth.sharing.ring import subkey
from fedauth.threads import one_thread

OPEN_UPDATES = (
    "this task's updates are open: the requester reads yours, and can learn about your data from "
    "them"
)


@dataclass
class Participant:
    """A device's key and its data, beside a task and the chain's word on it."""

    key: DeviceKey
    data: Any
    invitation: Invitation
    ledger: LedgerView
    _awaited: set[int] = field(default_factory=set, init=False)
    """The rounds whose verdicts the owner has yet to be told."""
    _open: tuple[int, bytes] | None = field(default=None, init=False)
    """The chain's open round and its model's hash, as last seen."""

    def check(self) -> None:
        """Raise unless the contract is fedauth's, fixes this very task, and pays this key."""
        self.invitation.notice.check(self.ledger)
        terms, agreed = self.ledger.terms, self.invitation.agreement
        if weaker := _weaker(terms, agreed):
            raise InputError(
                f"the contract at {self.ledger.address} does not keep the invitation's promise of "
                f"{weaker}; do not take part"
            )
        if self.key.account not in self._accounts():
            identity, device = self.key.identity, self.ledger.devices().get(self.key.identity)
            raise InputError(
                f"{identity} is enrolled with another key, that of {device.account}"
                if device
                else f"{identity} is not enrolled in this task; run `fedauth keys consent`, and "
                "send the result to the requester"
            )
        self._require_active()

    def require_bond(self) -> None:
        """Raise if the task is not over, and takes this device's updates only against a bond."""
        terms, device = self.ledger.terms, self.ledger.devices().get(self.key.identity)
        if terms.bond_up_front and device and device.bond < terms.bond and not self.is_over():
            lost = "this device has forfeited its bond, and " * bool(device.forfeited)
            raise InputError(
                f"{lost}the task needs a bond of {show_ether(terms.bond)} up front; send that and "
                f"some gas to {self.key.account} and run `fedauth chain bond INVITATION --key "
                f"KEY`, or have anyone run `fedauth chain bond INVITATION {self.key.identity} "
                "--key THEIR_KEY`"
            )

    def is_over(self) -> bool:
        return is_over(self.ledger)

    def join(self, address: Address, patience: float) -> None:
        """Train whenever the requester asks, until the task is over."""
        self.check()
        self.require_bond()
        login = node_key(self.key, self.ledger.domain)
        client = FleetClient(address, self.invitation.certificate, login)
        with one_thread():
            attend(client, self.app, self.ledger, patience, between=self._look_at_the_chain)
        self._tell_verdicts()

    def app(self, message: Message, context: Context) -> Message:
        """Answer the requester. A model is trained on only once the chain has shown its round."""
        if message.metadata.message_type.partition(".")[0] == "train":
            self._tell_verdicts()
            self._await_round(round_of(message.content))
        return self._client_app(message, context)

    @cached_property
    def _client_app(self) -> ClientApp:
        key, ledger, trainer = self.key, self.ledger, self.invitation.trainer
        code = trainer.code(subkey(key.secret, "fedauth code", ledger.domain.separator))
        # Whoever could foresee a device's dropout or input noise could find its part of a sum.
        seed = int.from_bytes(subkey(key.secret, "fedauth training", ledger.domain.separator))
        client = Client(key.identity, trainer, self.data, seed, code=code)
        signer = Signer(
            key, ledger.domain, lambda: self._open, trustees=ledger.terms.trustees, code=code
        )
        return client_app(lambda _: signer, lambda _: client.train)

    def _await_round(self, number: int) -> None:
        """This device's node may lag, or the chain may have lost the round and be sent it again."""
        log, start = logging.getLogger(__name__), time.monotonic()
        log.info("selected in round %d", number)
        while (status := self.ledger.status()).round < number and not status.closed:
            if time.monotonic() - start >= self.invitation.agreement.deadline:
                break
            time.sleep(attendance.POLL)
        self._open = status.open_round
        if self._open and status.round == number:
            self._awaited.add(number)

    def _look_at_the_chain(self) -> None:
        self._tell_verdicts()
        device = self.ledger.devices().get(self.key.identity)
        if device and (device.revoked or device.forfeited or device.account != self.key.account):
            steadily(self.ledger.chain, self._require_active)

    def _tell_verdicts(self) -> None:
        log = logging.getLogger(__name__)
        for number in sorted(self._awaited):
            if not self._has_ended(number):
                return
            ended, entry = steadily(self.ledger.chain, partial(self._outcome, number))
            if not ended:
                return
            self._awaited.remove(number)
            if entry:
                verdict, pay = "valid" if entry.valid else "invalid", show_ether(entry.reward)
                log.info("round %d: %s, earned %s, trust %.2f", number, verdict, pay, entry.trust)
            else:
                log.warning("round %d has no record of this device's update", number)

    def _outcome(self, number: int) -> tuple[bool, Entry | None]:
        """Return whether a round has ended, and this device's entry in it."""
        own = (e for e in self.ledger.entries(number) if e.identity == self.key.identity)
        return self._has_ended(number), next(own, None)

    def _has_ended(self, number: int) -> bool:
        return any(found.number == number and found.model_hash for found in self.ledger.rounds())

    def _accounts(self) -> list[str]:
        identity = self.key.identity
        return self.ledger.accounts(identity) if identity in self.ledger.devices() else []

    def _require_active(self) -> None:
        """A key that the chain does not know is not retired: its enrolment may come again."""
        if self.key.account not in self._accounts():
            return
        identity = self.key.identity
        if (device := self.ledger.devices()[identity]).account != self.key.account:
            raise InputError(f"{identity} is enrolled with another key, that of {device.account}")
        if device.revoked:
            raise InputError(f"the key of {identity} is revoked; its balance can be withdrawn")
        if device.forfeited and not self._awaited:  # the round that cost it may be the last
            self.require_bond()


def _weaker(terms: Terms, agreed: Agreement) -> str:
    """Name a promise of the invitation that the terms break. Their task hash does not bind them."""
    sealed = agreed.updates == "sealed"
    promised = agreed.incentives.terms(
        centre_key=b"", task_hash=b"", validation_hash=b"", seats=agreed.seats or DEFAULT_SEATS
    )
    kept = {
        "sealed updates": bool(terms.trustees) or not sealed,
        "privacy.group": terms.group >= agreed.privacy.group or not sealed,
        "privacy.noise": terms.noise >= round(agreed.privacy.noise * ONE),
        "rounds": terms.rounds == agreed.rounds,
        "seats": terms.seats == promised.seats,
    }
    for name in sorted(Incentives.model_fields.keys() & vars(terms).keys()):
        kept[f"incentives.{name}"] = getattr(terms, name) == getattr(promised, name)
    return next((name for name, is_kept in kept.items() if not is_kept), "")
