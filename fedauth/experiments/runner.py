"""Running a grid's cells side by side, each at most once."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from fedauth.errors import InputError, NotApplicableError
from fedauth.experiments.central import train_centrally
from fedauth.experiments.grid import Cell
from fedauth.parallel import Progress, cores, unwatched
from fedauth.simulation.run import simulate
from fedauth.simulation.store import scratch_folder
from fedauth.storage import Format, locked, make_folder

EXPERIMENT_FILE = "experiment.json"
_EXPERIMENT, _CELL = Format("experiment", 1), Format("cell", 1)


def run_experiment(
    name: str,
    cells: Sequence[Cell],
    out: Path,
    *,
    workers: int | None = None,
    progress: Progress = unwatched,
) -> None:
    """Run the cells that `out` does not hold yet. An interrupted experiment loses none."""
    if (
        out.exists()
        and not (out / EXPERIMENT_FILE).exists()
        and (out.is_file() or any(out.glob("[!.]*")))
    ):
        raise InputError(f"{out} holds something other than an experiment; choose another --out")
    make_folder(out)
    with locked(out / ".lock"), scratch_folder() as scratch, warnings.catch_warnings():
        # joblib replaces a worker that has grown on a second data set. No cell is lost.
        warnings.filterwarnings("ignore", "A worker stopped while")
        listed = [{"key": cell.key, "labels": cell.labels} for cell in cells]
        _EXPERIMENT.write_json(out / EXPERIMENT_FILE, {"name": name, "cells": listed})
        unique = {cell.key: cell for cell in cells}
        left = [cell for cell in unique.values() if not _is_complete(out, cell.key)]
        left.sort(key=lambda cell: cell.settings.data)  # a worker keeps the people that it has read
        progress("Cells", len(unique) - len(left), len(unique))
        pool = Parallel(workers or cores(), batch_size=1, return_as="generator_unordered")
        finished = pool(delayed(_run_cell)(cell, scratch) for cell in left)
        for done, (key, result) in enumerate(finished, len(unique) - len(left) + 1):
            _CELL.write_json(_path(out, key), result)
            progress("Cells", done, len(unique))


def read_experiment(directory: Path) -> tuple[str, Iterator[tuple[dict[str, Any], dict[str, Any]]]]:
    """Return an experiment's name, and the labels and result of each cell."""
    experiment = _EXPERIMENT.read_json(directory / EXPERIMENT_FILE)
    missing = {"status": "not run"}
    cells = ((c["labels"], _stored(directory, c["key"]) or missing) for c in experiment["cells"])
    return experiment["name"], cells


def _run_cell(cell: Cell, scratch: Path) -> tuple[str, dict[str, Any]]:
    try:
        if cell.settings.central:
            summary, owners = train_centrally(cell.settings, scratch)
            return cell.key, {"status": "done", "summary": summary, "owners": owners}
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            results = simulate(cell.settings, Path(folder), scratch=scratch)
    except NotApplicableError as error:
        return cell.key, {"status": "not applicable", "reason": str(error)}
    except InputError as error:  # such as too few people; the other cells still run
        return cell.key, {"status": f"failed: {error}"}
    owners = dict(results.devices.drop_nulls("eer").select("identity", "eer").iter_rows())
    costs = results.stages.to_dicts()
    return cell.key, {
        "status": "done",
        "summary": results.summary,
        "owners": owners,
        "stages": costs,
    }


def _is_complete(out: Path, key: str) -> bool:
    return (_stored(out, key) or {}).get("status") in {"done", "not applicable"}


def _stored(out: Path, key: str) -> dict[str, Any] | None:
    try:
        return _CELL.read_json(_path(out, key))
    except InputError:  # missing or damaged: either way, it has to run
        return None


def _path(out: Path, key: str) -> Path:
    return out / "cells" / f"{key}.json"
