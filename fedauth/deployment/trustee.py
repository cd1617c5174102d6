"""A trustee of a real task: a process that dials in to the requester, as a device does."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flwr.clientapp import ClientApp

from fedauth import plugins
from fedauth.app.agreement import RULE
from fedauth.deployment.address import Address
from fedauth.deployment.attendance import attend, is_over
from fedauth.deployment.calls import trustee_app
from fedauth.deployment.credentials import node_key
from fedauth.deployment.invitation import Notice
from fedauth.deployment.node import FleetClient
from fedauth.errors import FedauthError, InputError, RefusedError
from fedauth.federation.sealing.custody import Custody
from fedauth.federation.sealing.keys import TrusteeKey
from fedauth.federation.sealing.trustee import Trustee
from fedauth.ledger.chain import SupersededError
from fedauth.ledger.directory import LOCK_FILE
from fedauth.ledger.rewards import RewardRule, load_rule
from fedauth.ledger.view import LedgerView
from fedauth.parallel import cores
from fedauth.storage import Format, locked, make_folder

_OWNER, _OWNER_FILE = Format("trustee journal", 1, checksum="required"), "journal.json"


@dataclass(frozen=True)
class Trusteeship:
    """A trustee's key, beside a task and the chain's word on it. It never runs the task's code."""

    key: TrusteeKey
    notice: Notice
    ledger: LedgerView
    rule: str | None = None
    """The trustee's own copy of the task's reward rule, if that is a user's code."""

    def check(self) -> RewardRule:
        """Raise unless the contract is fedauth's, fixes this task and names this trustee."""
        self.notice.check(self.ledger)
        if not self.ledger.terms.trustees:
            raise InputError(f"the task at {self.ledger.address} is open, and has no trustees")
        try:
            self.key.seat(self.ledger)
        except InputError as error:
            named = " and ".join(each.account for each in self.ledger.terms.trustees)
            raise InputError(
                f"{error}, which names {named}; check --key and --invitation"
            ) from None
        return self._agreed_rule()

    def serve(self, address: Address, folder: Path, patience: float) -> None:
        """Answer the requester until the task is over, with the journal in `folder`."""
        failures = list[FedauthError]()

        def stop_if_failed() -> None:
            if failures:
                raise failures[0]

        with self.open_app(folder, failures.append) as app:
            login = node_key(self.key.wallet, self.ledger.domain)
            client = FleetClient(address, self.notice.certificate, login)
            attend(client, app, self.ledger, patience, between=stop_if_failed)

    @contextmanager
    def open_app(self, folder: Path, failed: Callable[[FedauthError], None]) -> Iterator[ClientApp]:
        """Lock the journal in `folder`. `failed` hears of faults that are this trustee's own."""
        rule = self.check()

        def tell(method: str, arguments: Sequence[Any], error: FedauthError | None) -> None:
            log = logging.getLogger(__name__)
            if isinstance(error, RefusedError | SupersededError):
                log.warning("cannot %s: %s", method, error)
            elif error:
                failed(error)
            elif method == "release":
                log.info("round %d is paid; released its sum", *arguments)

        self._require_own(folder)
        make_folder(folder)
        with locked(folder / LOCK_FILE):
            _OWNER.write_json(folder / _OWNER_FILE, self._owner)
            yield trustee_app(Trustee(self.key, self.ledger, rule, folder, workers=cores()), tell)

    def is_over(self) -> bool:
        return is_over(self.ledger)

    @property
    def _owner(self) -> dict[str, Any]:
        domain = self.ledger.domain
        task = f"{domain.contract} on chain {domain.chain_id}"
        return {"task": task, "trustee": self.key.wallet.account}

    def _require_own(self, folder: Path) -> None:
        """Raise unless a folder is new, or this trustee's journal of all the rounds so far."""
        if (folder / _OWNER_FILE).exists():
            stored = _OWNER.read_json(folder / _OWNER_FILE)
            for name, own in self._owner.items():
                if stored.get(name) != own:
                    raise InputError(
                        f"{folder} is the journal of another {name}, {stored.get(name)}; "
                        "check --out"
                    )
        elif folder.is_dir() and any(not path.match(".*") for path in folder.iterdir()):
            raise InputError(f"{folder} is not empty, and no trustee's journal; check --out")
        finished = (r.number for r in self.ledger.rounds() if r.model_hash and not r.abandoned)
        needed, held = max(finished, default=0), Custody(folder, self.ledger.domain).latest().round
        if held < needed:
            raise InputError(
                f"the task has finished round {needed}, but {folder} holds {held} rounds; name "
                "this trustee's journal with --out. Without it the task can only be closed"
            )

    def _agreed_rule(self) -> RewardRule:
        if not plugins.source(agreed := self.notice.rule):
            if self.rule not in (None, agreed):
                raise InputError(f"the task pays by the rule {agreed!r}; leave out --rule")
            return load_rule(agreed)
        if not self.rule or not (file := plugins.source(self.rule)):
            raise InputError(f"the task pays by the code in {agreed}; name your copy with --rule")
        if plugins.split_options(self.rule) != plugins.split_options(
            spelt := plugins.with_source(agreed, self.rule.strip().partition(".py:")[0] + ".py")
        ):
            raise InputError(f"the task's rule has another class or options; use --rule '{spelt}'")
        if plugins.fingerprints({RULE: self.rule})[RULE] != self.notice.rule_hash:
            raise InputError(f"{file} is not the requester's file; ask for an exact copy")
        return load_rule(self.rule)
