"""The settings of a simulation, from a file, the command line or Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from fedauth import parallel, plugins
from fedauth.app.agreement import Agreement, require_named, with_task_options
from fedauth.app.directory import read_settings
from fedauth.settings import Settings, flatten, read_toml
from fedauth.tasks.base import Task


class EvaluationSettings(Settings):
    """How a run's accuracy is measured."""

    every: int = Field(10, ge=0)
    """Rounds between the points of the learning curve. With 0, only the end is measured."""
    devices: int = Field(40, ge=1)
    """The most honest devices, and the most attackers, that a task tests one by one."""


class Scenario(Agreement):
    """A task, and the world that it runs in."""

    devices: int | None = Field(None, ge=2, le=100_000)
    """By default, the task chooses."""
    availability: float = Field(1, gt=0, le=1)
    """The chance that a device is charged and on Wi-Fi in a round. It sets the default seats."""
    attack: str | None = None
    attackers: float | None = Field(None, ge=0, lt=1)
    """The share of devices that attack."""
    evaluation: EvaluationSettings = EvaluationSettings()
    keep_updates: bool = False
    engine: Literal["local", "ray"] = "local"
    workers: int | None = Field(None, ge=1, le=1_024)
    """By default, every core that the process may use. Results do not depend on it."""
    device: Literal["cpu", "cuda"] = "cpu"
    """Where devices train."""

    @classmethod
    def task_settings(cls, kind: type[Task]) -> set[str]:
        return super().task_settings(kind) | kind.simulation_only

    @classmethod
    def task_defaults(cls, kind: type[Task]) -> dict[str, Any]:
        """All of them, so that a misspelt one is noticed."""
        return flatten(kind.defaults)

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
    return Scenario.parse(values | with_task_options(changes or {}))


def saved_scenario(directory: Path, changes: Mapping[str, Any]) -> Scenario:
    """Return the scenario that a run began with, overridden by dotted keys.

    Code that the directory names runs only if `changes` names it too.
    """
    saved, changes = read_settings(directory), with_task_options(changes)
    saved.pop("fingerprints", None)
    require_named(saved, changes, directory)
    return Scenario.parse(flatten(saved) | changes)


def anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Flatten a file's values, and read the paths in them as relative to the file."""

    def anchor(key: str, value: Any) -> Any:
        if key == "data" and isinstance(value, str) and value and (folder / value).exists():
            return str(folder / value)
        return plugins.anchor(value, folder)

    return {key: anchor(key, value) for key, value in with_task_options(values).items()}
