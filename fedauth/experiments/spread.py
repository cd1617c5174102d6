"""A grid's cells on Ray's workers, each with its data."""

from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fedauth.experiments.grid import Cell, CellSettings
from fedauth.experiments.stored import Finished
from fedauth.simulation.joining import cluster_address
from fedauth.simulation.pool import DIED, open_pool
from fedauth.simulation.shipping import Parcel, Shipped
from fedauth.tasks.population import delivering

RunCell = Callable[[str, CellSettings, Path], tuple[str, Finished]]
_Data = Shipped[Any] | Parcel | None


@dataclass(frozen=True)
class _Job:
    key: str
    settings: CellSettings
    data: _Data


def on_ray(
    run_cell: RunCell, cells: Sequence[Cell], workers: int | None
) -> Generator[tuple[str, Finished]]:
    """Yield what becomes of each cell, on the Ray that is open."""
    if not cells:
        return
    shipped = {data: _ship(cell) for data, cell in {cell.data: cell for cell in cells}.items()}
    jobs = [_Job(cell.key, cell.settings, shipped[cell.data]) for cell in cells]
    kinds = {cell.key: _kind(cell) for cell in cells}
    settings = (cell.settings.model_dump() for cell in cells)
    most = min(workers or len(cells), len(cells))
    with open_pool(partial(_prepare, run_cell), settings, most) as pool:
        for job, result in pool.map(jobs, lambda job: kinds[job.key]):
            yield result or (job.key, Finished(status=f"failed: {DIED}"))


def _ship(cell: Cell) -> _Data:
    if not cluster_address():
        return None
    if cell.data.read:
        return Shipped(cell.data.read())
    named = cell.settings.load_task().data
    path = Path(named) if named not in {"", "synthetic"} and Path(named).exists() else None
    return Parcel.of_path(found) if (found := path or cell.data.fetched) else None


def _kind(cell: Cell) -> Hashable:
    """Cells of one kind share their preprocessing. Synthetic data follow from the settings."""
    return cell.data, cell.data.synthetic and (cell.settings.seed, cell.settings.devices)


def _prepare(run_cell: RunCell, scratch: Path) -> Callable[[_Job], tuple[str, Finished]]:
    def run(job: _Job) -> tuple[str, Finished]:
        settings, data = job.settings, job.data
        if isinstance(data, Parcel):
            settings = settings.replace({"data": str(data.unpack(scratch))})
        with delivering(data() if isinstance(data, Shipped) else None):
            return run_cell(job.key, settings, scratch)

    return run
