"""A grid file, and the cells that it stands for."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import fedauth
from fedauth.data import ReadingSettings, open_data_set
from fedauth.errors import InputError
from fedauth.settings import flatten, read_toml
from fedauth.simulation.rules import load_attack, load_defense
from fedauth.simulation.run import code_fingerprints
from fedauth.simulation.scenario import Scenario, anchored

MOST_CELLS = 100_000
_NO_BEARING_ON_RESULTS = {"cli", "pulse", "sherlock", "simulations"}


class CellSettings(Scenario):
    """A scenario, or its counterpart without any federation."""

    central: bool = False
    """Pool every device's windows on one server, as the paper's comparison does."""


@dataclass(frozen=True)
class Cell:
    """One run of an experiment."""

    labels: Mapping[str, Any]
    """Its value of every setting that the file mentions, as the file spells it."""
    settings: CellSettings
    key: str
    """A hash of its settings, data and code. Cells that must give the same result share one."""


def read_grid(path: Path, changes: Mapping[str, Any] | None = None) -> list[Cell]:
    """Return a cell for each combination of the lists in the file. Every one is checked.

    Each `[[part]]` table is a grid of its own, with the rest of the file as its defaults.
    """
    shared, changes = read_toml(path), flatten(changes or {})
    parts = shared.pop("part", [{}])
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        raise InputError(f"{path}: write each part as a [[part]] table")
    cells: dict[str, Cell] = {}
    for part in parts:
        values = flatten(shared) | flatten(part) | changes
        axes = {key: found if isinstance(found, list) else [found] for key, found in values.items()}
        if empty := [key for key, found in axes.items() if not found]:
            raise InputError(f"{path}: the list for {empty[0]} is empty")
        if (count := len(cells) + math.prod(map(len, axes.values()))) > MOST_CELLS:
            raise InputError(f"{path}: {count:,} cells, and the limit is {MOST_CELLS:,}")
        for combination in itertools.product(*axes.values()):
            labels = dict(zip(axes, combination, strict=True))
            from_here = {key: labels[key] for key in changes}
            cells[repr(sorted(labels.items()))] = _cell(
                labels, anchored(labels, path.parent) | from_here
            )
    return list(cells.values())


def _cell(labels: Mapping[str, Any], values: Mapping[str, Any]) -> Cell:
    settings = CellSettings.parse(values)
    _check_rules(settings.attack, settings.defense)
    if settings.central and settings.defense != "none":
        raise InputError('central training has no updates to defend against; add defense = "none"')
    same: dict[str, Any] = {"workers": 1, "evaluation.every": 0, "keep_updates": False}
    if not settings.attackers:
        same |= {"attack": None, "attackers": None}
    settings = settings.replace(same)
    identity = [
        settings.model_dump(exclude={"data"}),
        _data_fingerprint(settings.data, settings.reading),
        code_fingerprints(settings),
        _package_fingerprint(),
    ]
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return Cell(labels, settings, key[:20])


@cache
def _check_rules(attack: str | None, defense: str) -> None:
    load_attack(attack)
    load_defense(defense)


@cache
def _data_fingerprint(source: str, reading: ReadingSettings) -> str:
    return open_data_set(source, people=1, seed=0, settings=reading).fingerprint


@cache
def _package_fingerprint() -> str:
    root, digest = Path(fedauth.__file__).parent, hashlib.sha256()
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.json")]):
        if path.relative_to(root).parts[0] not in _NO_BEARING_ON_RESULTS:
            digest.update(path.read_bytes())
    return digest.hexdigest()
