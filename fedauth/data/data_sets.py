"""Opening a data set by its name or its path."""

from pathlib import Path

from fedauth.data import hapt, motionsense
from fedauth.data.files import list_files
from fedauth.data.recording import DataSet
from fedauth.data.synthetic import population
from fedauth.errors import InputError


def open_data_set(source: str, *, people: int, seed: int) -> DataSet:
    """Open "synthetic", which `people` and `seed` shape, or a folder or zip."""
    if source == "synthetic":
        return population(people, seed)
    files = list_files(Path(source))
    if found := motionsense.find(files) or hapt.find(files):
        return found
    raise InputError(f"{source}: not a data set that fedauth knows")
