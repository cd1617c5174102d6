"""A requester's task file, the data that it names, and the contract that follows from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from fedauth import plugins
from fedauth.app.agreement import AS_TEXT, DEFAULT_SEATS, RULE, Agreement, with_task_options
from fedauth.app.directory import INVITATION_FOLDER, require_free
from fedauth.deployment.credentials import ServerCredentials
from fedauth.deployment.invitation import Invitation
from fedauth.errors import InputError, NotApplicableError
from fedauth.federation.defenses import DEFENSES, Defense
from fedauth.federation.sealing.gate import Gate
from fedauth.federation.sealing.keys import read_card
from fedauth.identity import Wallet, parse_centre_key
from fedauth.ledger.directory import Location
from fedauth.ledger.escrow import deploy_into
from fedauth.ledger.rewards import RewardRule, load_rule
from fedauth.ledger.terms import Terms
from fedauth.settings import read_toml
from fedauth.tasks.base import Task
from fedauth.tasks.parties import TaskValidator
from fedauth.threads import one_thread

_CHOOSE_OPEN = 'write updates = "open", which lets the requester read every update'


class TaskFile(Agreement):
    """An agreement, and what only its requester needs to know. Paths are relative to the file."""

    centre: str
    """The key centre's public key, in hex."""
    trustees: tuple[str, ...] = ()
    """What `fedauth keys trustee` printed for each of the two."""
    quorum: int = Field(2, ge=1)
    """The fewest devices that must be connected for a round to start."""
    synthetic: bool = False
    """Labels the results as those of made-up data."""

    @classmethod
    def task_settings(cls, kind: type[Task]) -> set[str]:
        return super().task_settings(kind) | kind.requester_only


@dataclass(frozen=True)
class Offer:
    """A task file with everything that it names, read and checked."""

    file: TaskFile
    defense: Defense
    rule: RewardRule
    validator: TaskValidator
    gate: Gate | None
    fingerprints: Mapping[str, str]
    """The hash of the defense's and the rule's code, where those are files of the requester's."""

    @classmethod
    def load(cls, path: Path, changes: Mapping[str, Any] | None = None) -> Self:
        """Read a task file, overridden by dotted keys."""
        written = with_task_options(read_toml(path))
        # These are published as they are spelt, so that spelling must hold no path of ours.
        values = {
            k: v if k in AS_TEXT else plugins.anchor(v, path.parent) for k, v in written.items()
        }
        file = TaskFile.parse(values | with_task_options(changes or {}))
        parse_centre_key(file.centre)
        _require_trustees(file, path)
        spelt = {"defense": file.defense, RULE: file.incentives.rule}
        spelt = {key: plugins.anchor(spelling, path.parent) for key, spelling in spelt.items()}
        defense, rule = plugins.load(spelt["defense"], DEFENSES, Defense), load_rule(spelt[RULE])
        try:
            defense.require(fewest := min(file.quorum, file.seats or DEFAULT_SEATS))
        except NotApplicableError as error:
            raise NotApplicableError(f"{error}; raise the quorum or the seats") from None
        with one_thread():
            validator = file.load_task().load_validator(path.parent, file.seed)
            validator.require(defense, fewest)
            gate = file.first_gate(validator, defense)
        if file.updates == "sealed" and not gate:
            raise InputError(
                f"{path}: this defense or gate reads whole updates, so they cannot be sealed; use "
                f"the default, or {_CHOOSE_OPEN}"
            )
        return cls(file, defense, rule, validator, gate, plugins.fingerprints(spelt))

    def terms(self) -> Terms:
        """Return the terms of this task's contract."""
        centre, trustees = parse_centre_key(self.file.centre), map(read_card, self.file.trustees)
        with one_thread():
            return self.file.terms(centre, self.validator, self.gate, [t for t, _ in trustees])

    def deploy(
        self, directory: Path, requester: Wallet, rpc: str | None, *, max_fee: float | None = None
    ) -> Location:
        """Give a directory the task's contract, fully funded, and the invitation to it."""
        require_free(directory, resume=True)
        terms = self.terms()
        budget = self.file.rounds * terms.round_reward
        location = deploy_into(directory, rpc, requester, terms, budget, max_fee=max_fee)
        certificate = ServerCredentials(requester, location.domain).certificate()
        rule_hash = self.fingerprints.get(RULE, "")
        invitation = Invitation(location, self.file, self.validator.trainer, certificate, rule_hash)
        invitation.write(directory / INVITATION_FOLDER)
        return location


def _require_trustees(file: TaskFile, path: Path) -> None:
    if file.updates == "open" and file.trustees:
        raise InputError(f"{path}: open updates have no use for trustees; remove one or the other")
    if file.updates == "sealed" and len({*map(read_card, file.trustees)}) != 2:
        raise InputError(
            f"{path}: sealed updates need two different trustees; have each run `fedauth keys "
            f'trustee`, and list what it prints as trustees = ["…", "…"], or {_CHOOSE_OPEN}'
        )
