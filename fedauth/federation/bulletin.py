"""What a simulated device would read from the chain, for one in a process that cannot reach it."""

from typing import Self

from flwr.app import ConfigRecord, RecordDict
from pydantic import BaseModel, ConfigDict

from fedauth.errors import InputError
from fedauth.ledger.records import Domain
from fedauth.ledger.terms import Trustee

_BULLETIN = "fedauth.bulletin"


class Bulletin(BaseModel):
    """It travels with the requester's messages, so only a device with a seeded key believes it."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="hex", val_json_bytes="hex")

    seed: int
    domain: Domain
    trustees: tuple[Trustee, ...]
    open_round: tuple[int, bytes] | None

    def added_to(self, content: RecordDict) -> RecordDict:
        return RecordDict({**content, _BULLETIN: ConfigRecord({"json": self.model_dump_json()})})

    @classmethod
    def of(cls, content: RecordDict) -> Self:
        if _BULLETIN not in content:
            raise InputError(
                "this node is a simulated device, but the message is not from a sandbox; start the "
                "strategy on `sandbox.wrap(grid)`"
            )
        return cls.model_validate_json(str(content.config_records[_BULLETIN]["json"]))
