"""A trustee's journal. Each step is written before it is answered, so a kill loses nothing.

A ruling is only a promise until the chain shows it. After a crash the requester may ask for another
in the same round, and whichever the chain gets is the one that counts.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fedauth.errors import InputError, NotReadyError, RefusedError
from fedauth.federation.sealing.encoding import Frame
from fedauth.federation.sealing.register import Register
from fedauth.ledger.records import Domain, Entry, Record
from fedauth.sharing.groups import Updates
from fedauth.storage import Format

_HOLDINGS = Format("trustee", 1, checksum="required")
_CIRCUIT = Format("circuit", 1, checksum="required")
_NO_FRAME = Frame(0, 0, 0, 0, 0)


@dataclass(frozen=True)
class Holdings:
    """All that a trustee has after a round."""

    round: int = 0
    frame: Frame = _NO_FRAME
    register: Register = field(default_factory=Register)
    released: Updates = field(default_factory=dict)
    seeds: Mapping[str, bytes] = field(default_factory=dict)
    """By identity, for the updates that wait or those that the round released."""


class Custody:
    def __init__(self, folder: Path, domain: Domain) -> None:
        self._folder, self._task = folder, domain.separator.hex()
        self._latest, self._circuit = folder / "latest.safetensors", folder / "circuit.json"
        self._held = self._read(self._latest) if self._latest.exists() else Holdings()

    def latest(self) -> Holdings:
        return self._held

    def fix_circuit(self, number: int, digest: bytes) -> None:
        """Raise if the round is over, or had another circuit, which would open more."""
        if number <= self._held.round:
            raise RefusedError(f"the sum of round {self._held.round} has been released")
        fixed = {"round": number, "circuit": digest.hex()}
        before = _CIRCUIT.read_json(self._circuit) if self._circuit.exists() else {}
        if before.get("round") == number and before != fixed:
            raise RefusedError(f"round {number} began with other probes; abandon it to go on")
        _CIRCUIT.write_json(self._circuit, fixed)

    def promise(self, records: Iterable[Record], held: Holdings) -> None:
        header = {
            "task": self._task,
            "round": held.round,
            "frame": asdict(held.frame),
            "released": held.released,
            "seeds": {name: seed.hex() for name, seed in held.seeds.items()},
        }
        path = self._promise_path(held.round, records)
        _HOLDINGS.write_arrays(path, held.register.arrays(), header, private=True)

    def redeem(self, number: int, entries: Iterable[Entry]) -> Holdings:
        """Return the holdings of the ruling that these entries are, all of it and no more."""
        if self._held.round != number:
            if not (path := self._promise_path(number, entries)).exists():
                raise NotReadyError(
                    f"not all that was ruled in round {number} is final on the chain"
                )
            held = self._read(path)
            path.replace(self._latest)
            self._held = held
        for promise in self._folder.glob("ruling-*"):
            promise.unlink()
        return self._held

    def _promise_path(self, number: int, records: Iterable[Record | Entry]) -> Path:
        paid = sorted((r.claim.identity, r.claim.update_hash, r.valid) for r in records)
        digest = hashlib.sha256(repr(paid).encode()).hexdigest()
        return self._folder / f"ruling-{number}-{digest}.safetensors"

    def _read(self, path: Path) -> Holdings:
        arrays, header = _HOLDINGS.read_arrays(path)
        if header["task"] != self._task:
            raise InputError(f"{self._folder} is the journal of another task; choose another --out")
        seeds = {name: bytes.fromhex(seed) for name, seed in header["seeds"].items()}
        frame, register = Frame(**header["frame"]), Register.read(arrays)
        return Holdings(header["round"], frame, register, header["released"], seeds)
