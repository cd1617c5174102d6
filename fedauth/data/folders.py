"""Finding the exports in a folder, and the people in a folder of folders."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path, PurePosixPath

import numpy as np

from fedauth.data.columns import names_a_sensor
from fedauth.data.export import Export
from fedauth.data.files import File, check_size, fingerprint
from fedauth.data.reading import Reading, Study
from fedauth.data.settings import ReadingSettings
from fedauth.errors import InputError, NotEnoughEvidenceError

_TABLES = (".csv", ".tsv")
_COPY_WITHIN = 1e-4  # more than `convert` rounds away


def find_study(path: Path, files: list[File], settings: ReadingSettings) -> Study:
    """Take each subfolder for a person. Without subfolders, everything is one person's."""
    if len(files) == 1 and files[0].member is None and files[0].path == path:
        exports = {files[0].name: files}  # named by the user, so its suffix does not matter
    elif not (exports := _exports(files)):
        raise InputError(f"{path}: holds no .csv or .tsv file; export the recording as CSV")
    metadata = {f.name.parent: f for f in files if f.name.name.lower() == "metadata.csv" and f.size}

    people = {}
    for person, places in (_people(list(exports)) or {path.stem: list(exports)}).items():
        check_size([file for place in places for file in exports[place]])
        people[person] = [Export.open(exports[p], metadata.get(p), settings) for p in places]
    return Study(
        name=path.resolve().stem,
        people=tuple(people),
        read=lambda person: _visits(people[person]),
        fingerprint=fingerprint(files, settings.model_dump()),
    )


def _exports(files: list[File]) -> dict[PurePosixPath, list[File]]:
    """Each export's place and tables: a folder of files named after sensors, or a single table.

    Whatever else lies in or under such a folder, a Location.csv for one, is never opened.
    """
    tables = [file for file in files if file.name.suffix.lower() in _TABLES]
    folders = {file.name.parent for file in tables if names_a_sensor(file.name.stem)}
    exports = defaultdict(list)
    for file in tables:
        if names_a_sensor(file.name.stem):
            exports[file.name.parent].append(file)
        elif folders.isdisjoint(file.name.parents):
            exports[file.name].append(file)
    return exports


def _people(places: list[PurePosixPath]) -> dict[str, list[PurePosixPath]]:
    """Group places by the first folder in which they differ. A table beside those is nobody's."""
    for depth in range(max(len(place.parts) for place in places)):
        people = defaultdict(list)
        for place in places:
            folders = place.parts[:-1] if place.suffix.lower() in _TABLES else place.parts
            if depth < len(folders):
                people[folders[depth]].append(place)
        if len(people) > 1:
            return people
    return {}


def _visits(exports: list[Export]) -> list[Reading]:
    """Read a person's exports in the order of their dates, or of their names if any has none."""
    sources, readings, too_short = [], [], []
    for export in exports:
        try:
            readings.append(export.read())
            sources.append(export.source)
        except NotEnoughEvidenceError as error:
            too_short.append(error)  # a false start is no reason to refuse the rest
    if not readings:
        raise too_short[0]
    _refuse_copies(sources, readings)
    if all(reading.began for reading in readings):
        readings.sort(key=lambda reading: reading.began or 0)
    return [reading.labelled(visit=visit) for visit, reading in enumerate(readings)]


def _refuse_copies(sources: list[str], readings: list[Reading]) -> None:
    """A copy would pass for another visit, and a model would be tested on what it has learnt."""
    signals = [reading.recordings[0].signal for reading in readings]
    for (source, signal), (twin, other) in combinations(zip(sources, signals, strict=True), 2):
        if signal.shape == other.shape and np.allclose(signal, other, atol=_COPY_WITHIN):
            raise InputError(f"{source} and {twin} hold the same recording; remove one")
