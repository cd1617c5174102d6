"""Published data sets, each recognised by the names of its files."""

from fedauth.data.files import File
from fedauth.data.public import hapt, hmog, motionsense, wisdm
from fedauth.data.reading import Study


def find_public(files: list[File]) -> Study | None:
    return motionsense.find(files) or hapt.find(files) or wisdm.find(files) or hmog.find(files)
