"""Running a grid's cells side by side, each at most once."""

import tempfile
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing, nullcontext
from pathlib import Path

from joblib import Parallel, delayed

from fedauth.errors import InputError, NotApplicableError
from fedauth.experiments.central import train_centrally
from fedauth.experiments.grid import Cell, CellSettings, Grid
from fedauth.experiments.spread import on_ray
from fedauth.experiments.stored import (
    EXPERIMENT_FILE,
    Finished,
    is_complete,
    read_experiment,
    write_cell,
    write_experiment,
)
from fedauth.parallel import Progress, cores, unwatched
from fedauth.scratch import scratch_folder
from fedauth.simulation.joining import open_ray
from fedauth.simulation.run import simulate
from fedauth.storage import locked, make_folder


def run_experiment(
    grid: Grid, out: Path, *, workers: int | None = None, progress: Progress = unwatched
) -> None:
    """Run the cells that `out` does not hold yet. An interrupted experiment loses none."""
    if (
        out.exists()
        and not (out / EXPERIMENT_FILE).exists()
        and (out.is_file() or any(out.glob("[!.]*")))
    ):
        raise InputError(
            f"{out} holds something other than an experiment (no {EXPERIMENT_FILE}); "
            "choose another --out"
        )
    with open_ray(workers or cores()) if grid.engine == "ray" else nullcontext():
        make_folder(out)
        _run_left(grid, out, workers, progress)
    if not any(is_complete(out, cell.key) for cell in grid.cells):
        raise InputError(f"every cell {read_experiment(out).cells[0].status}")


def _run_left(grid: Grid, out: Path, workers: int | None, progress: Progress) -> None:
    with locked(out / ".lock"):
        listed = [(cell.key, cell.labels) for cell in grid.cells]
        write_experiment(out, grid.name, grid.style, listed)
        unique = {cell.key: cell for cell in grid.cells}
        left = [cell for cell in unique.values() if not is_complete(out, cell.key)]
        # A worker keeps the data that it has read, and a long cell must not be the last.
        left.sort(key=lambda cell: (cell.labels["data"], -_size(cell)))
        progress("Cells", len(unique) - len(left), len(unique))
        running = on_ray(_run_cell, left, workers) if grid.engine == "ray" else _here(left, workers)
        with closing(running):
            for done, (key, result) in enumerate(running, len(unique) - len(left) + 1):
                write_cell(out, key, result)
                progress("Cells", done, len(unique))
        write_experiment(out, grid.name, grid.style, listed, finished=True)


def _size(cell: Cell) -> float:
    """A guess at a cell's work, in updates."""
    settings = cell.settings
    return settings.rounds * (settings.seats or settings.availability * (settings.devices or 1))


def _here(cells: Sequence[Cell], workers: int | None) -> Generator[tuple[str, Finished]]:
    with scratch_folder() as scratch, warnings.catch_warnings():
        # joblib replaces a worker that has grown on a second data set. No cell is lost.
        warnings.filterwarnings("ignore", "A worker stopped while")
        pool = Parallel(workers or cores(), batch_size=1, return_as="generator_unordered")
        yield from pool(delayed(_run_cell)(cell.key, cell.settings, scratch) for cell in cells)


def _run_cell(key: str, settings: CellSettings, scratch: Path) -> tuple[str, Finished]:
    try:
        return key, (_central if settings.central else _federated)(settings, scratch)
    except NotApplicableError as error:
        return key, Finished(status="not applicable", reason=str(error))
    except InputError as error:  # such as too few people; the other cells still run
        return key, Finished(status=f"failed: {error}")


def _central(settings: CellSettings, scratch: Path) -> Finished:
    scores = train_centrally(settings, scratch)
    key = settings.load_task().presentation.headline.key
    owners = {identity: found[key] for identity, found in scores.devices.items()}
    return Finished(status="done", summary=scores.summary, owners=owners)


def _federated(settings: CellSettings, scratch: Path) -> Finished:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        results = simulate(settings, Path(folder), scratch=scratch)
    key, devices = results.presentation.headline.key, results.devices
    return Finished(
        status="done",
        summary=results.summary,
        owners=dict(devices.select("identity", key).drop_nulls().rows()) if key in devices else {},
        curve=results.curve(key) if key in results.rounds else [],
        stages=results.stages.to_dicts(),
    )
