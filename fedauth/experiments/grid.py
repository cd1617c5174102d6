"""A grid file, and the cells that it stands for."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import fedauth
from fedauth import plugins
from fedauth.errors import InputError
from fedauth.experiments.style import Style
from fedauth.ledger.rewards import load_rule
from fedauth.scratch import scratch_folder
from fedauth.settings import flatten, read_toml
from fedauth.simulation.rules import load_attack, load_defense
from fedauth.simulation.scenario import Scenario, anchored
from fedauth.simulation.worker import code_fingerprint
from fedauth.simulation.world import setup_of
from fedauth.tasks.population import Provenance
from fedauth.threads import one_thread

MOST_CELLS = 100_000
_EVERY = "evaluation.every"


class CellSettings(Scenario):
    """A scenario, or its counterpart without any federation."""

    central: bool = False
    """Pool every device's data on one server, as a point of comparison."""


@dataclass(frozen=True)
class Cell:
    """One run of an experiment."""

    labels: Mapping[str, Any]
    """Its value of every setting that the file mentions, as the file spells it."""
    settings: CellSettings
    key: str
    """A hash of its settings, data and code. Cells that must give the same result share one."""
    data: Provenance


@dataclass(frozen=True)
class Grid:
    name: str
    cells: Sequence[Cell]
    style: Style
    engine: str = "local"
    """Where the cells run. Each keeps its devices in its own process."""


def read_grid(path: Path, changes: Mapping[str, Any] | None = None) -> Grid:
    """Return a cell for each combination of the lists in the file. Every one is checked.

    Each `[[part]]` table is a grid of its own, with the rest of the file as its defaults.
    """
    shared, changes = read_toml(path), flatten(changes or {})
    parts, style = shared.pop("part", [{}]), Style.read(shared.pop("report", {}), path)
    if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
        raise InputError(f"{path}: write each part as a [[part]] table")
    engine = changes.pop("engine", shared.pop("engine", "local"))
    if engine not in ("local", "ray") or any("engine" in part for part in parts):
        raise InputError(f'{path}: engine is "local" or "ray", once for the whole grid')
    combinations: dict[str, dict[str, Any]] = {}
    for part in parts:
        values = flatten(shared) | flatten(part) | changes
        axes = {key: found if isinstance(found, list) else [found] for key, found in values.items()}
        if empty := [key for key, found in axes.items() if not found]:
            raise InputError(f"{path}: the list for {empty[0]} is empty")
        if (count := len(combinations) + math.prod(map(len, axes.values()))) > MOST_CELLS:
            raise InputError(f"{path}: {count:,} cells, and the limit is {MOST_CELLS:,}")
        for combination in itertools.product(*axes.values()):
            labels = dict(zip(axes, combination, strict=True))
            combinations[repr(sorted(labels.items()))] = labels
    mentioned, sources = [*dict.fromkeys(itertools.chain(*combinations.values()))], _Sources()
    cells = []
    for labels in combinations.values():
        from_here = {key: labels[key] for key in changes}
        in_file = {key: value for key, value in labels.items() if key not in changes}
        settings = CellSettings.parse(anchored(in_file, path.parent) | from_here)
        cells.append(_cell(settings, labels, mentioned, sources))
        if engine == "ray" and settings.device != "cpu":
            raise InputError(f"device = {settings.device} needs the local engine")
    return Grid(path.stem, cells, style, engine)


class _Sources:
    """Checks each task and its data once, however many cells use them."""

    def __init__(self) -> None:
        self._known: dict[str, Provenance] = {}

    def of(self, settings: CellSettings) -> Provenance:
        task = settings.load_task()
        if (key := settings.task + task.model_dump_json()) not in self._known:
            with one_thread(), scratch_folder() as scratch:
                self._known[key] = task.check(replace(setup_of(settings, scratch), attackers=0))
        return self._known[key]


def _cell(
    settings: CellSettings, labels: Mapping[str, Any], mentioned: Sequence[str], sources: _Sources
) -> Cell:
    task = settings.load_task()
    data = sources.of(settings)
    resolved = flatten(settings.model_dump())
    load_attack(settings.attack, task)
    load_defense(settings.defense)
    load_rule(settings.incentives.rule)
    if settings.central and settings.defense != "none":
        raise InputError('central training has no updates to defend against; add defense = "none"')
    same: dict[str, Any] = {"workers": 1, "keep_updates": False}
    if _EVERY not in {*labels, *task.defaults}:  # a learning curve can cost more than the run
        same[_EVERY] = 0
    if not settings.attackers:
        same |= {"attack": None, "attackers": None}
    settings = settings.replace(same)
    stated = settings.model_dump(exclude={"data"})
    identity = [stated, data.fingerprint, plugins.fingerprints(stated), _package_fingerprint()]
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    filled = {name: resolved.get(name) for name in mentioned} | dict(labels)
    return Cell(filled | {"data": filled.get("data") or data.name}, settings, key[:20], data)


@cache
def _package_fingerprint() -> str:
    return code_fingerprint(Path(fedauth.__file__).parent)
