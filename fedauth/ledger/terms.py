"""What a task promises its devices. The contract fixes it for good."""

from dataclasses import dataclass
from decimal import Decimal

from pydantic import Field

from fedauth.settings import Settings

ETHER = 10**18  # wei
ONE = 10**6  # the contract counts trust and forgetting in millionths
NEWCOMER_TRUST = 0.5  # of a device without a record: below a clean history, above a bad one


@dataclass(frozen=True)
class Terms:
    """A task's terms as the contract has them: the reward in wei, forgetting in millionths."""

    centre_key: bytes
    task_hash: bytes
    validation_hash: bytes
    seats: int
    round_reward: int
    forgetting: int

    @property
    def share(self) -> int:
        """The wei that one valid update earns."""
        return self.round_reward // self.seats


class Incentives(Settings):
    """How a task pays and trusts its devices."""

    round_reward: float = Field(0.01, ge=1e-9, le=1e9)
    """Ether on offer in each round, split equally between its seats."""
    forgetting: float = Field(0.1, ge=0, le=1)
    """The share of its history that a device loses with each record. 0 is the paper's rule."""

    def terms(
        self, *, centre_key: bytes, task_hash: bytes, validation_hash: bytes, seats: int
    ) -> Terms:
        """Return the terms of a task with these incentives."""
        reward, forgetting = to_wei(self.round_reward), round(self.forgetting * ONE)
        return Terms(centre_key, task_hash, validation_hash, seats, reward, forgetting)


def to_wei(ether: float) -> int:
    """Convert by the decimal digits, so that 0.1 is exactly a tenth."""
    return int(Decimal(str(ether)) * ETHER)


def show_ether(wei: int) -> str:
    """Write an amount exactly, such as `0.0025 ETH`."""
    return f"{Decimal(wei) / ETHER:f} ETH"
