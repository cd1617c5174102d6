"""The modules that a user's file imports from its own folder, whenever it imports them.

Python knows a module by its name alone, and two users' files may each have a `model.py`.
"""

import modulefinder
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

_claimed: dict[str, tuple[Path, bytes]] = {}  # a module's file, and what that held


def neighbours(script: Path) -> dict[str, Path]:
    """Return their files by their names. This reads the script, and runs nothing."""
    finder = modulefinder.ModuleFinder([str(script.resolve().parent)], excludes=["fedauth"])
    finder.run_script(str(script))
    found = {name: vars(module)["__file__"] for name, module in finder.modules.items()}
    return {name: Path(path) for name, path in found.items() if path and name != "__main__"}


def claim(modules: Mapping[str, Path]) -> None:
    """Make these names stand for these files as they now are, until other files claim them."""
    wanted = {name: (path, path.read_bytes()) for name, path in modules.items()}
    if any(_claimed.get(name) != source for name, source in wanted.items()):
        for name in wanted.keys() & _claimed.keys():  # one that is unchanged may hold one that is
            sys.modules.pop(name, None)
        _claimed.update(wanted)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, _claimed[name][0]) if name in _claimed else None
