"""Replacing each person's coordinates by the numbers of her own clusters (section 3.2)."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import KMeans

from fedauth.arrays import Floats, Ints
from fedauth.data.cells import LINE
from fedauth.errors import InputError
from fedauth.sherlock.tables import TIME, USER, open_probe

PLACES = 5, 10, 25, 50, 75, 100
"""The numbers of clusters by position alone."""
OCCASIONS = 5, 25, 100
"""The numbers of clusters by position and time."""
CYCLES = {"day": 24, "week": 7 * 24}  # hours

_EARTH_RADIUS = 6_371_000  # metres
_HOUR = 3_600_000  # milliseconds
_MOST_FITTED = 20_000  # rows of one person; the rest join the nearest cluster


def read_locations(path: Path) -> pl.DataFrame:
    """Return the user, time, latitude, longitude and, if the table has it, altitude."""
    with open_probe(path, "location", ["latitude", "longitude"]) as probe:
        rows = probe.numbers([n for n in ("latitude", "longitude", "altitude") if probe.has(n)])
    if len(odd := rows.filter((pl.col("latitude").abs() > 90) | (pl.col("longitude").abs() > 180))):
        raise InputError(f"{path}, line {odd[LINE][0]}: not a position on Earth; give degrees")
    return rows.drop(LINE)


def anonymise(locations: pl.DataFrame, seed: int = 0) -> pl.DataFrame:
    """Return each row's user, time and cluster numbers. A row without a position has none."""
    rows = locations.with_row_index(LINE)
    people = rows.drop_nulls(["latitude", "longitude"]).partition_by(USER)
    if not people:
        raise InputError("no row has both a latitude and a longitude")
    clusters = pl.concat(_clusters(own, seed) for own in people)
    keys = rows.select(LINE, USER, TIME)
    return keys.join(clusters, on=LINE, how="left", maintain_order="left").drop(LINE)


def cyclic_time(hours: Floats, cycle: float) -> Floats:
    """Return points on a circle, (n, 2), so that 23:59 lies beside 00:01 (equation 1)."""
    angle = 2 * np.pi * hours / cycle
    return np.column_stack([np.cos(angle), np.sin(angle)])


def _clusters(own: pl.DataFrame, seed: int) -> pl.DataFrame:
    place = _positions(own)
    numbers = {f"place_{count}": _cluster(place, count, seed) for count in PLACES}
    for name, cycle in CYCLES.items():
        occasion = np.hstack([place, cyclic_time(own[TIME].to_numpy() / _HOUR, cycle)])
        numbers |= {f"place_{name}_{count}": _cluster(occasion, count, seed) for count in OCCASIONS}
    return own.select(LINE).hstack(pl.DataFrame(numbers))


def _positions(own: pl.DataFrame) -> Floats:
    """Points in space, (n, 3), scaled to the spread of cyclic time, so that both count alike."""
    latitude, longitude = np.radians(own.select("latitude", "longitude").to_numpy().T)
    altitude = own.get_column("altitude", default=pl.zeros(len(own), eager=True))
    radius = _EARTH_RADIUS + altitude.fill_null(altitude.median() or 0).to_numpy()
    points = radius[:, None] * np.column_stack(
        [
            np.cos(latitude) * np.cos(longitude),
            np.cos(latitude) * np.sin(longitude),
            np.sin(latitude),
        ]
    )
    points -= points.mean(axis=0)
    return np.asarray(points / max(np.sqrt(points.var(axis=0).sum()), 1))


def _cluster(points: Floats, count: int, seed: int) -> Ints:
    fitted = np.random.default_rng(seed).permutation(points)[:_MOST_FITTED]
    count = min(count, len(np.unique(fitted.round(6), axis=0)))
    return np.asarray(KMeans(count, random_state=seed).fit(fitted).predict(points))
