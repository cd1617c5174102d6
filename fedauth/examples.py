"""The scenarios and grids that ship with fedauth, which an installed copy runs by name."""

from pathlib import Path

from fedauth.errors import InputError

_PACKAGE = Path(__file__).parent
# A wheel carries the checkout's `simulations/` inside the package.
FOLDER = (
    _PACKAGE / "simulations"
    if (_PACKAGE / "simulations").is_dir()
    else _PACKAGE.parent / "simulations"
)


def find_example(name: str) -> Path:
    """Return the file `name`, or else the shipped one that is called so."""
    shipped = {path.stem: path for path in sorted(FOLDER.rglob("*.toml"))}
    if Path(name).is_file():
        return Path(name)
    if (stem := Path(name).stem) in shipped and shipped[stem].match(
        f"{name.removesuffix('.toml')}.toml"
    ):
        return shipped[stem]
    raise InputError(f"{name}: no such file; fedauth ships with {', '.join(shipped)}")
