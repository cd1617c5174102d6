"""Flower's run config: where a run is kept, whether it is real, and fedauth's own settings."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field

from fedauth import plugins
from fedauth.errors import InputError
from fedauth.settings import Settings, read_assignment

RPC_VARIABLE, PASSWORD_VARIABLE = "FEDAUTH_RPC_URL", "FEDAUTH_PASSWORD"


class FlowerSettings(Settings):
    """Settings that are spelt with hyphens, as Flower's are."""

    model_config = ConfigDict(alias_generator=lambda name: name.replace("_", "-"))

    @classmethod
    def names(cls) -> list[str]:
        return [str(field.alias) for field in cls.model_fields.values()]


class RunConfig(FlowerSettings):
    """It reaches every node, so it holds no secret."""

    project_folder: str = ""
    """Where relative paths start, other than those of code. By default, the working directory."""
    out: str = ""
    resume: bool = False
    task_file: str = ""
    """With one, the run is a real task."""
    requester_key: str = ""
    patience: float = Field(3600, ge=0)
    _settings: dict[str, Any]
    _project: Path

    @classmethod
    def read(cls, values: Mapping[str, Any], project: Path) -> Self:
        """Take every key that is not a field for one of fedauth's settings, unless it is ""."""
        given = {key: value for key, value in values.items() if value != ""}
        config = cls.parse({key: given.pop(key) for key in cls.names() if key in given})
        config._settings = {key: _with_lists(key, value) for key, value in given.items()}
        config._project = project
        return config

    def settings(self) -> dict[str, Any]:
        """Return fedauth's settings, with the code that they name taken from the app's bundle."""
        from fedauth.app.agreement import with_task_options

        found = with_task_options(self._settings)
        found = {key: plugins.anchor(value, self._project) for key, value in found.items()}
        if "data" in found and (data := Path(self.project_folder, str(found["data"]))).exists():
            found["data"] = str(data.absolute())
        return found

    def own_task(self) -> str | None:
        """Return the task, if that is the project's code."""
        task = plugins.anchor(self._settings.get("task"), self._project)
        return str(task) if plugins.source(task) else None

    def path(self, name: str) -> Path:
        """Return a path on the SuperLink's machine."""
        folder, path = Path(self.project_folder), Path(name).expanduser()
        if not (path.is_absolute() or folder.is_dir()):
            raise InputError(
                f"project-folder = {self.project_folder!r} is no folder on the SuperLink's "
                "machine; change it in pyproject.toml"
            )
        return (folder / path).absolute()


def secret(variable: str) -> str:
    """Return what only the environment may hold: Flower gives an app no terminal to ask at."""
    if not (value := os.environ.get(variable)):
        raise InputError(f"set {variable} before you start flower-superlink or flower-supernode")
    return value


def _with_lists(key: str, value: Any) -> Any:
    """A run config has no lists, so one is written as text: "[1, 2]"."""
    is_list = isinstance(value, str) and value.startswith("[")
    return read_assignment(f"{key}={value}")[1] if is_list else value
