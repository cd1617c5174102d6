"""What the phone was doing at each of Moriarty's clues (section 4.1.2).

The samples stream past in any order. Only the clues, and the nearest sample to each, are held.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fedauth.data.cells import LINE, Cells
from fedauth.errors import InputError
from fedauth.sherlock.settings import JoinSettings
from fedauth.sherlock.tables import TIME, USER, open_probe

SAMPLED = "sample_time"
_CLUE, _GAP = "clue", "gap"
_NOT_A_MEASUREMENT = re.compile(r"^(userid|uuid)$|version|timest[ae]mp|ssid|name$", re.IGNORECASE)


@dataclass(frozen=True)
class Joined:
    """The clues that have a sample in every table, and those samples row for row."""

    clues: pl.DataFrame
    features: pl.DataFrame
    unmatched: int
    not_numeric: list[str]
    """The columns that were left out because they hold words."""


def join(
    clues: pl.DataFrame, *, applications: Path | None, t4: Path | None, settings: JoinSettings
) -> Joined:
    """Give each clue the nearest sample of Moriarty's process, and the T4 sample nearest that."""
    if not (applications or t4):
        raise InputError("no samples to join; give --applications, --t4 or both")
    if settings.version is not None:
        clues = _of_version(clues, settings.version)
    matched = clues.with_row_index(_CLUE).with_columns(pl.col(TIME).alias(SAMPLED))
    not_numeric = []
    for path, kind, needed in (
        (applications, "Applications", "ApplicationName"),
        (t4, "T4", "Total_CPU"),
    ):
        if not path:
            continue
        with open_probe(path, kind, [needed]) as probe:
            names = probe.table.names
            columns = [i for i, name in enumerate(names) if not _NOT_A_MEASUREMENT.search(name)]
            blocks = probe.blocks([probe.column(needed), *columns])
            frames, what = (keys.hstack(cells.frame) for keys, cells in blocks), "row"
            if kind == "Applications":
                process = pl.col(str(probe.column(needed))).str.strip_chars().str.to_lowercase()
                frames = (rows.filter(process == settings.application.lower()) for rows in frames)
                what = f"{settings.application} row"
            samples = _nearest(matched, frames, round(settings.within * 1000))
        if samples is None:
            raise InputError(
                f"{path}: no {what} within {settings.within:g} s of a clue of the same user; "
                "give tables that cover the same days"
            )
        text = Cells(str(path), names, samples.select(LINE, *map(str, columns)))
        features, words = _measurements(text, columns, kind)
        not_numeric += words
        found = samples.select(_CLUE, SAMPLED).hstack(features)
        matched = matched.drop(SAMPLED).join(found, on=_CLUE, maintain_order="left")
    about = [*clues.columns, SAMPLED]
    return Joined(
        matched.select(about), matched.drop(_CLUE, *about), len(clues) - len(matched), not_numeric
    )


def _of_version(clues: pl.DataFrame, version: float) -> pl.DataFrame:
    chosen = clues.filter(pl.col("version").cast(pl.Float64, strict=False) == version)
    if not len(chosen):
        logged = ", ".join(clues["version"].drop_nulls().unique().sort())
        raise InputError(f"no clue is from Moriarty version {version:g}; the log has {logged}")
    return chosen


def _nearest(
    clues: pl.DataFrame, blocks: Iterable[pl.DataFrame], within: int
) -> pl.DataFrame | None:
    """Return the same user's nearest row to each clue that has one `within` milliseconds."""
    wanted = clues.select(_CLUE, USER, pl.col(SAMPLED).alias(TIME)).sort(TIME)
    least_gap = np.full(wanted[_CLUE].to_numpy().max() + 1, np.inf)
    nearer = []
    for block in filter(len, blocks):
        rows = block.sort(TIME).with_columns(pl.col(TIME).alias(SAMPLED))
        found = (
            wanted.filter(pl.col(TIME).is_between(rows[TIME][0] - within, rows[TIME][-1] + within))
            .join_asof(
                rows, on=TIME, by=USER, strategy="nearest", tolerance=within, check_sortedness=False
            )
            .drop_nulls(SAMPLED)
            .with_columns((pl.col(TIME) - pl.col(SAMPLED)).abs().alias(_GAP))
        )
        found = found.filter(found[_GAP].to_numpy() < least_gap[found[_CLUE].to_numpy()])
        if len(found):
            least_gap[found[_CLUE].to_numpy()] = found[_GAP].to_numpy()
            nearer.append(found)
    return pl.concat(nearer).unique(_CLUE, keep="last") if nearer else None


def _measurements(cells: Cells, columns: list[int], kind: str) -> tuple[pl.DataFrame, list[str]]:
    """Return the columns that hold numbers, and the names of the others."""
    numeric, words = {}, []
    for column in columns:
        name = f"{kind}.{cells.names[column]}"
        try:
            numeric[name] = cells.numbers([column])[:, 0]
        except InputError:
            words.append(name)
    return pl.DataFrame(numeric, nan_to_null=True), words
