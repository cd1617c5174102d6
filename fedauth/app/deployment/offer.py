"""A requester's task file, the people whom it names, and the contract that follows from them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from fedauth import plugins
from fedauth.app.deployment.credentials import ServerCredentials
from fedauth.app.deployment.invitation import Invitation, read_windows
from fedauth.app.directory import INVITATION_FOLDER, require_free
from fedauth.app.task import DEFAULT_SEATS, Task
from fedauth.auth.cohort import Cohort
from fedauth.data import ReadingSettings
from fedauth.errors import NotApplicableError
from fedauth.federation.defenses import DEFENSES, Defense
from fedauth.identity import Wallet, parse_centre_key
from fedauth.ledger.directory import Location
from fedauth.ledger.escrow import deploy_into
from fedauth.ledger.terms import Terms
from fedauth.settings import flatten, read_toml


class TaskFile(Task):
    """A task, and what only its requester needs to know. Paths are relative to the file."""

    centre: str
    """The key centre's public key, in hex."""
    background: tuple[Path, ...] = Field(min_length=2)
    """One path for each person who agreed to have their windows published."""
    validators: tuple[Path, ...] = Field(min_length=1)
    """One path for each of the requester's own people."""
    reading: ReadingSettings = ReadingSettings()
    quorum: int = Field(2, ge=1)
    """The fewest devices that must be connected for a round to start."""
    synthetic: bool = False
    """Labels the results as those of made-up people."""

    @model_validator(mode="after")
    def _nobody_has_two_roles(self) -> Self:
        people = [*self.background, *self.validators]
        if twice := [path for path in people if people.count(path) > 1]:
            raise ValueError(f"{twice[0]} is named twice; each person has one role")
        return self


@dataclass(frozen=True)
class Offer:
    """A task file with everything that it names, read and checked."""

    file: TaskFile
    defense: Defense
    background: Cohort
    validators: Cohort
    fingerprints: Mapping[str, str]
    """The hash of the defense's code, where that is a file of the requester's."""

    @classmethod
    def load(cls, path: Path, changes: Mapping[str, Any] | None = None) -> Self:
        """Read a task file, overridden by dotted keys."""
        file = TaskFile.parse(flatten(read_toml(path)) | flatten(changes or {}))
        parse_centre_key(file.centre)
        spelling = plugins.anchor(file.defense, path.parent)
        defense, code = plugins.load(spelling, DEFENSES, Defense), plugins.source(spelling)
        fingerprints = {"defense": hashlib.sha256(code.read_bytes()).hexdigest()} if code else {}
        try:
            defense.require(min(file.quorum, file.seats or DEFAULT_SEATS))
        except NotApplicableError as error:
            raise NotApplicableError(f"{error}; raise the quorum or the seats") from None

        def cohort(people: Sequence[Path]) -> Cohort:
            windows = [read_windows(path.parent / who, file.reading, file.model) for who in people]
            return Cohort.gather(windows, file.model)

        return cls(file, defense, cohort(file.background), cohort(file.validators), fingerprints)

    @property
    def task(self) -> Task:
        """The part of the file that devices see. It names nobody."""
        return Task.model_validate_json(self.file.description())

    def terms(self) -> Terms:
        """Return the terms of this task's contract."""
        return self.task.terms(
            centre_key=parse_centre_key(self.file.centre),
            background=self.background,
            validators=self.validators,
        )

    def deploy(self, directory: Path, requester: Wallet, rpc: str | None) -> Location:
        """Give a directory the task's contract, fully funded, and the invitation to it."""
        require_free(directory, resume=True)
        terms = self.terms()
        location = deploy_into(
            directory, rpc, requester, terms, self.file.rounds * terms.round_reward
        )
        certificate = ServerCredentials(requester, location.domain).certificate()
        invitation = Invitation(location, self.task, self.background, certificate)
        invitation.write(directory / INVITATION_FOLDER)
        return location
