"""The scenarios, grids and scripts that ship with fedauth, which an installed copy has by name."""

import re
from itertools import takewhile
from pathlib import Path

from fedauth.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries the checkout's `simulations/` inside the package.
FOLDER = (
    _PACKAGE / "simulations"
    if (_PACKAGE / "simulations").is_dir()
    else _PACKAGE.parent / "simulations"
)
KINDS = {"scenario": ["*.toml"], "grid": ["grids/*.toml"], "script": ["examples/*.py", "*.py"]}


def shipped(*kinds: str) -> dict[str, Path]:
    """Return the examples of these kinds, by name."""
    patterns = (pattern for kind in kinds for pattern in KINDS[kind])
    return {path.stem: path for pattern in patterns for path in sorted(FOLDER.glob(pattern))}


def summary(path: Path) -> str:
    """Return the first sentence of a file's opening comment or docstring."""
    lines = path.read_text(encoding="utf-8").splitlines()
    comment = " ".join(line[1:].strip() for line in takewhile(lambda x: x.startswith("#"), lines))
    opening = lines[0].strip('"') if path.suffix == ".py" else comment
    return re.split(r"(?<=\.) (?=[A-Z])", opening)[0]


def find_example(name: str) -> Path:
    """Return the file `name`, or `name.toml`, or else the shipped scenario or grid of that name.

    So an edited copy comes before its original, and a path never stands for another file.
    """
    for path in Path(name), Path(f"{name}.toml"):
        if path.is_file():
            return path
    if found := shipped("scenario", "grid").get(name):
        return found
    raise InputError(f"{name}: no such file or example; `fedauth examples` lists those")


def copy_example(name: str, folder: Path) -> Path:
    """Copy an example into a folder that has no file of its name, and return the copy."""
    if not (original := shipped(*KINDS).get(Path(name).stem)):
        raise InputError(f"no example is called {name}; `fedauth examples` lists them")
    copy = folder / original.name
    try:
        with copy.open("xb") as file:
            file.write(original.read_bytes())
    except OSError as error:
        raise InputError(f"cannot create {copy}: {error.strerror}") from error
    return copy
