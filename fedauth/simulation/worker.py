"""The first code that runs on a node of a cluster, which may have another fedauth, or none.

It travels there whole, so it imports nothing from fedauth.
"""

import hashlib
import importlib.metadata
import importlib.util
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

_NO_BEARING_ON_RESULTS = {"cli", "pulse", "sherlock", "simulations", "studies"}
_LIBRARIES = "flwr", "numba", "numpy", "scikit-learn", "scipy", "torch"


def code_fingerprint(package: Path) -> str:
    """Return a hash of the files of fedauth that results depend on."""
    digest = hashlib.sha256()
    for path in sorted([*package.rglob("*.py"), *package.rglob("*.json")]):
        if path.relative_to(package).parts[0] not in _NO_BEARING_ON_RESULTS:
            digest.update(path.read_bytes())
    return digest.hexdigest()


def installed() -> dict[str, str]:
    """Return this machine's version of each package that results depend on, if it has one."""
    versions = {}
    if (spec := importlib.util.find_spec("fedauth")) and spec.origin:
        versions["fedauth"] = f"with code {code_fingerprint(Path(spec.origin).parent)[:12]}"
    for name in _LIBRARIES:
        with suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name).partition("+")[0]  # any build
    return versions


class Worker:
    """A Ray actor that does one kind of work, an item at a time."""

    _work: Callable[[Any], Any]

    def __init__(self) -> None:
        self._held = ExitStack()

    def start(
        self, expected: Mapping[str, str], recipe: list[Any]
    ) -> tuple[str, Mapping[str, str]]:
        """Get ready, if the node has what is `expected`. Return its id, and what it does have.

        Ray would unpickle a bare reference first. In a list, `recipe` waits for the check.
        """
        import ray

        if hasattr(self, "_work"):
            found = expected
        elif (found := installed()) == expected:
            self._work = self._held.enter_context(ray.get(recipe[0])())
        return ray.get_runtime_context().get_node_id(), found

    def do(self, item: Any) -> Any:
        return self._work(item)
