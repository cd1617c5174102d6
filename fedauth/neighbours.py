"""The modules that a user's file imports from its own folder, whenever it imports them.

Python knows a module by its name alone, and two users' files may each have a `model.py`.
"""

import modulefinder
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path

_claimed: dict[str, tuple[Path, bytes]] = {}  # a module's file, and what that held


def neighbours(script: Path) -> dict[str, Path]:
    """Return their files by their names. This reads the script, and runs nothing."""
    return _imports(script)[0]


def claim(script: Path) -> None:
    """Make the names that a script imports stand for what it means by them, until another does."""
    own, others = _imports(script)
    for name in [name for name in _claimed if name.partition(".")[0] in others]:
        del _claimed[name]
        sys.modules.pop(name, None)
    wanted = {name: (path, path.read_bytes()) for name, path in own.items()}
    if any(_claimed.get(name) != source for name, source in wanted.items()):
        for name in wanted.keys() & _claimed.keys():  # one that is unchanged may hold one that is
            sys.modules.pop(name, None)
        _claimed.update(wanted)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _imports(script: Path) -> tuple[dict[str, Path], set[str]]:
    """Return the neighbours, and the packages that come from elsewhere."""
    finder = modulefinder.ModuleFinder([str(script.resolve().parent)], excludes=["fedauth"])
    finder.run_script(str(script))
    found = {name: vars(module)["__file__"] for name, module in finder.modules.items()}
    own = {name: Path(path) for name, path in found.items() if path and name != "__main__"}
    return own, {name.partition(".")[0] for name in finder.badmodules} - own.keys()


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_file_location(name, _claimed[name][0]) if name in _claimed else None
