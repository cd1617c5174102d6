"""The settings of a simulation, from a file, the command line or Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fedauth import parallel, plugins
from fedauth.app.directory import read_settings
from fedauth.app.task import Task
from fedauth.data import ReadingSettings
from fedauth.errors import InputError
from fedauth.settings import Settings, flatten, read_toml
from fedauth.simulation.usage import CollectionSettings


class RoleSettings(Settings):
    """How many people do not get a device. The counts shrink on a small data set."""

    background: int = Field(5, ge=2)
    """Public: every device holds their windows, and sets its threshold on them."""
    validators: int = Field(3, ge=1)
    """The requester's own."""
    strangers: int = Field(4, ge=1)
    """Used for nothing but testing."""


class EvaluationSettings(Settings):
    """How a run's accuracy is measured."""

    every: int = Field(10, ge=0)
    """Rounds between the points of the learning curve. With 0, only the end is measured."""
    devices: int = Field(40, ge=1)
    """The most honest owners, and the most attackers, whose later windows are tested."""


class Scenario(Task):
    """A task, and the world that it runs in."""

    data: str = "synthetic"
    devices: int | None = Field(None, ge=2, le=100_000)
    """By default 12 synthetic devices, or everyone in a data set who has no other role."""
    availability: float = Field(1, gt=0, le=1)
    """The chance that a device is charged and on Wi-Fi in a round. It sets the default seats."""
    attack: str | None = None
    attackers: float | None = Field(None, ge=0, lt=1)
    """The share of devices that attack."""
    borrowed: float = Field(0, ge=0, lt=1)
    """The share of each honest owner's earlier windows that come from a borrower of her phone."""
    reading: ReadingSettings = ReadingSettings()
    collection: CollectionSettings = CollectionSettings()
    roles: RoleSettings = RoleSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    keep_updates: bool = False
    engine: Literal["local", "ray"] = "local"
    workers: int | None = Field(None, ge=1, le=1_024)
    """By default, every core that the process may use. Results do not depend on it."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where the honest devices train. On a GPU, a round's devices are one batch."""

    @property
    def cores(self) -> int:
        return self.workers or parallel.cores()

    @model_validator(mode="after")
    def _attack_is_complete(self) -> Self:
        if self.attack and self.attackers is None:
            raise ValueError(f"the attack {self.attack} needs attackers, a share such as 0.3")
        if self.attackers and not self.attack:
            raise ValueError("attackers need an attack; `none` makes them a control group")
        return self


def load_scenario(path: Path | None = None, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Return the defaults, overridden by a file, overridden by dotted keys."""
    values = anchored(read_toml(path), path.parent) if path else {}
    return Scenario.parse(values | flatten(changes or {}))


def saved_scenario(directory: Path, changes: Mapping[str, Any]) -> Scenario:
    """Return the scenario that a run began with, overridden by dotted keys.

    A run directory can come from anyone, so code that it names runs only if `changes` names it too.
    """
    saved = read_settings(directory)
    saved.pop("fingerprints", None)
    for role in "attack", "defense":
        if role not in changes and plugins.source(str(saved.get(role))):
            raise InputError(f"{directory} runs the code in {saved[role]}; name it with --{role}")
    return Scenario.parse(flatten(saved) | flatten(changes))


def anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Flatten a file's values, and read the paths in them as relative to the file."""

    def anchor(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [anchor(key, item) for item in value]
        if key in {"attack", "defense"} and isinstance(value, str):
            return plugins.anchor(value, folder)
        if key == "data" and isinstance(value, str) and (folder / value).exists():
            return str(folder / value)
        return value

    return {key: anchor(key, value) for key, value in flatten(values).items()}
