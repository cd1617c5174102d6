"""What a requester asks of its devices. The contract holds its hash."""

import hashlib
import json

from pydantic import Field

from fedauth.auth.cohort import Cohort
from fedauth.auth.settings import ModelSettings, ProfileSettings, TrainingSettings
from fedauth.federation.optimizer import OptimizerSettings
from fedauth.ledger.terms import Incentives, Terms
from fedauth.settings import Settings

DEFAULT_SEATS = 12


class Task(Settings):
    """The settings that a simulation and a deployment share."""

    seed: int = Field(0, ge=0)
    rounds: int = Field(60, ge=1, le=65_535)
    seats: int | None = Field(None, ge=1, le=100_000)
    """The most devices that one round selects and pays."""
    defense: str = "poq"
    deadline: float = Field(120, gt=0)
    """Seconds to wait for replies."""
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    incentives: Incentives = Incentives()
    profile: ProfileSettings = ProfileSettings()

    def description(self) -> str:
        """Return the task alone, without any subclass's fields, as canonical JSON."""
        return json.dumps(self.model_dump(include=set(Task.model_fields)), sort_keys=True)

    def digest(self, background: Cohort) -> bytes:
        """Return the hash that binds the description and the public background people."""
        return hashlib.sha256(self.description().encode() + background.digest()).digest()

    def terms(self, *, centre_key: bytes, background: Cohort, validators: Cohort) -> Terms:
        """Return the terms of this task's contract."""
        return self.incentives.terms(
            centre_key=centre_key,
            task_hash=self.digest(background),
            validation_hash=validators.digest(),
            seats=self.seats or DEFAULT_SEATS,
        )
