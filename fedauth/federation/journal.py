"""The only writer of a round's files.

A round is committed in one atomic write, before any of its transactions is sent: the next state,
and the records that the chain is about to get. So after a kill at any moment, the round either
runs again from the same state or is settled from its checkpoint, and nobody is paid twice.
"""

import json
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from fedauth.errors import DamagedFileError, InputError, StorageError
from fedauth.federation.decision import State
from fedauth.federation.intake import Refusal
from fedauth.federation.sealing.waiting import Waiting
from fedauth.federation.spool import Lookup
from fedauth.federation.stopwatch import Cost
from fedauth.federation.weights import weights_hash
from fedauth.ledger.records import Approval, Record
from fedauth.sharing.circuit import Rows
from fedauth.storage import MODEL, MODEL_FILE, Arrays, Format, read_file, write_atomically

UPDATES_FOLDER, MEASUREMENTS_FOLDER = "updates", "measurements"
CHECKPOINT_FILE = "checkpoint.safetensors"
_CHECKPOINT, _ROUND, _PARENT = Format("checkpoint", 1), Format("round", 1), Format("parent", 1)
_MEASUREMENTS = Format("measurements", 1, checksum="required")


class JournalEntry(BaseModel):
    """What the requester made of a round."""

    model_config = ConfigDict(
        frozen=True, ser_json_bytes="hex", val_json_bytes="hex", ser_json_inf_nan="strings"
    )

    round: int
    roster: list[str]
    """Who was selected. Those without a record were absent."""
    records: list[Record]
    reasons: list[str]
    """One for each record."""
    refusals: list[Refusal]
    model_hash: bytes
    """The parent's, while the round's sum has yet to be released."""
    parent_hash: bytes = b""
    released: dict[str, int] = {}
    """Where sums are over groups: the round of each member's update that was in this one."""
    approval: Approval | None = None
    mae: float = math.inf
    """Of the aggregate, on the validation data."""
    abandoned: bool = False

    @model_validator(mode="after")
    def _has_a_reason_for_each_record(self) -> Self:
        if len(self.reasons) != len(self.records):
            raise ValueError("reasons and records differ in number")
        return self


class Settled(JournalEntry):
    """A round that the chain has settled. Rewards and trust are read from the chain."""

    costs: dict[str, Cost]
    metrics: dict[str, float]


@dataclass(frozen=True)
class KeptRound:
    """The inputs of a round's decision."""

    parent: Arrays
    submitted: Mapping[str, Arrays]
    trust: Mapping[str, float]
    secret: int
    """The judge's."""


class _KeptHeader(BaseModel):
    senders: list[str]
    trust: dict[str, float]
    secret: int = 0


def update_path(folder: Path, position: int) -> Path:
    """Where a round's folder keeps an update. They are numbered from 1, as its records go."""
    return folder / f"{position:05}.safetensors"


class Journal:
    """A run directory's checkpoint, its settled rounds and, on request, every update."""

    def __init__(
        self, directory: Path, *, keep_updates: bool = False, durable: bool = True
    ) -> None:
        """Unless it is `durable`, the updates that wait survive a kill, but not a power cut."""
        self.directory, self.keep_updates = directory, keep_updates
        self.waiting = Waiting(directory / "waiting", durable)
        self._checkpoint = directory / CHECKPOINT_FILE
        self._previous = directory / f"{CHECKPOINT_FILE}.previous"

    def require_space(self, model: Arrays, updates: int) -> None:
        """Raise unless this many more updates can be kept."""
        needed = updates * sum(array.nbytes for array in model.values()) * self.keep_updates
        if needed > (free := shutil.disk_usage(self.directory).free):
            raise StorageError(
                f"keeping the updates takes {needed / 1e9:.1f} GB, but {self.directory} has "
                f"{free / 1e9:.1f} GB free"
            )

    def commit(self, entry: JournalEntry, state: State, inputs: KeptRound | None = None) -> None:
        """Make a round final. Updates, and moments of them, are for the requester's eyes only."""
        if self.keep_updates and inputs:
            path = self.parent_path(entry.round)
            for position, weights in enumerate(inputs.submitted.values(), 1):
                MODEL.write_arrays(update_path(path.parent, position), weights, {}, private=True)
            header = {
                "senders": [*inputs.submitted],
                "trust": {**inputs.trust},
                "secret": inputs.secret,
            }
            _PARENT.write_arrays(path, inputs.parent, header, private=True)
        arrays = _prefixed({part.name: getattr(state, part.name) for part in fields(State)})
        header = _plain(entry)
        _CHECKPOINT.write_arrays(self._checkpoint, arrays, header, private=True)

    def checkpoint(self) -> tuple[JournalEntry, State] | None:
        """Return the latest committed round, and the state that it led to.

        The rounds before it are read too, so that a run does not find one damaged at its end.
        """
        if not self._checkpoint.exists():
            return None
        state, header = _read_state(self._checkpoint)
        entry = _validated(JournalEntry, header, self._checkpoint)
        # In a checkpoint of 0.1.0, only this shows damage.
        if weights_hash(state.model) != entry.model_hash:
            raise DamagedFileError(self._checkpoint, "its model is not the one that it names")
        for number in range(1, entry.round):
            self._read_round(number)
        return entry, state

    def keep_previous_state(self) -> None:
        """Keep the checkpoint until the next round is closed, since that may be abandoned."""
        self._previous.unlink(missing_ok=True)
        if self._checkpoint.exists():
            try:
                self._previous.hardlink_to(self._checkpoint)
            except OSError:  # not every file system can
                write_atomically(self._previous, read_file(self._checkpoint), private=True)

    def previous_state(self) -> State | None:
        return _read_state(self._previous)[0] if self._previous.exists() else None

    def close_round(self, settled: Settled) -> None:
        _ROUND.write_json(self.round_path(settled.round), _plain(settled))
        self._previous.unlink(missing_ok=True)

    def is_closed(self, number: int) -> bool:
        return self.round_path(number).exists()

    def rounds(self) -> Iterator[Settled]:
        """Yield the settled rounds, in order. One that is missing before the last is an error."""
        stored = self.round_path(1).parent.glob(f"{'[0-9]' * 5}.json")
        return map(self._read_round, range(1, len([*stored]) + 1))

    def kept(self, number: int) -> KeptRound:
        parent, stored = _PARENT.read_arrays(path := self.parent_path(number))
        header = _validated(_KeptHeader, stored, path)
        paths = {sender: update_path(path.parent, n) for n, sender in enumerate(header.senders, 1)}
        submitted = Lookup[Arrays](paths, lambda sender: MODEL.read_arrays(paths[sender])[0])
        return KeptRound(parent, submitted, header.trust, header.secret)

    def keep_measurements(self, number: int, tables: Sequence[Rows], calibration: Arrays) -> None:
        """Keep a sealed round's nameless rows, batch by batch, and what they were judged by."""
        arrays = _prefixed(
            {"calibration": calibration, **{str(n): t for n, t in enumerate(tables)}}
        )
        header = {"batches": len(tables)}
        _MEASUREMENTS.write_arrays(self.measurements_path(number), arrays, header, private=True)

    def measurements(self, number: int) -> tuple[list[Rows], Arrays]:
        arrays, header = _MEASUREMENTS.read_arrays(self.measurements_path(number))
        tables = [dict(_under(str(batch), arrays)) for batch in range(header["batches"])]
        return tables, _under("calibration", arrays)

    def write_model(self, model: Arrays) -> None:
        MODEL.write_arrays(self.directory / MODEL_FILE, model, {})

    def discard_checkpoint(self) -> None:
        """Once a run has ended, forget the optimizer's and defense's memory of the updates."""
        self._previous.unlink(missing_ok=True)
        self._checkpoint.unlink(missing_ok=True)
        self.waiting.clear()

    def round_path(self, number: int) -> Path:
        return self.directory / "rounds" / f"{number:05}.json"

    def measurements_path(self, number: int) -> Path:
        return self.directory / MEASUREMENTS_FOLDER / f"{number:05}.safetensors"

    def parent_path(self, number: int) -> Path:
        return self.directory / UPDATES_FOLDER / f"{number:05}" / "parent.safetensors"

    def _read_round(self, number: int) -> Settled:
        settled = _validated(Settled, _ROUND.read_json(path := self.round_path(number)), path)
        if settled.round != number:
            raise DamagedFileError(path, f"it holds round {settled.round}")
        return settled


def _read_state(path: Path) -> tuple[State, dict[str, Any]]:
    arrays, header = _CHECKPOINT.read_arrays(path)
    return State(*(_under(part.name, arrays) for part in fields(State))), header


def _prefixed(groups: Mapping[str, Arrays]) -> Arrays:
    return {f"{g}/{name}": array for g, arrays in groups.items() for name, array in arrays.items()}


def _under(group: str, arrays: Arrays) -> Arrays:
    prefix = f"{group}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _plain(entry: JournalEntry) -> Any:
    """Only pydantic's own encoder spells an infinite MAE as text, which JSON needs."""
    return json.loads(entry.model_dump_json())


def _validated[Stored: BaseModel](kind: type[Stored], stored: Any, path: Path) -> Stored:
    try:
        return kind.model_validate(stored)
    except ValidationError:
        raise InputError(f"{path}: damaged, or not a fedauth journal file") from None
