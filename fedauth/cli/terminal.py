"""Settings as they are typed, progress on standard error, and results on standard output."""

import json
import logging
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from fedauth.notes import notes_to

if TYPE_CHECKING:
    from fedauth.app.results import Results
    from fedauth.parallel import Progress

_WIDE, _NARROW = 100, 10  # characters: of a table, and of a folded head


def changes(assignments: Iterable[str] | None, **flags: Any) -> dict[str, Any]:
    """Return the settings that `--set` and the flags that were given ask for."""
    from fedauth.settings import read_assignment

    given = {name: value for name, value in flags.items() if value is not None}
    return dict(map(read_assignment, assignments or [])) | given


def fresh_directory(label: str) -> Path:
    """Return a name under `runs/` that sorts by time."""
    return Path("runs", f"{datetime.now().astimezone():%Y%m%d-%H%M%S}-{label}")


@contextmanager
def progress_bars(*, notes: bool = True) -> Iterator[Progress]:
    """Show the library's notes, and yield a function that moves a bar for each stage."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (
        progress.TextColumn("{task.description:<10}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    bars, tasks = progress.Progress(*columns, console=console, speed_estimate_period=600), {}

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            bars.start()
            tasks[stage] = bars.add_task(stage, completed=done)
        bars.update(tasks[stage], completed=done, total=total)

    def tell(level: int, note: str) -> None:
        console.print(f"warning: {note}" if level >= logging.WARNING else note)

    try:
        with notes_to(tell, logging.INFO if notes else logging.WARNING):
            yield advance
    finally:
        if tasks:
            bars.stop()


def print_json(**fields: object) -> None:
    typer.echo(json.dumps({"format": 1, **fields}))


def print_facts(facts: Mapping[str, str]) -> None:
    """Print each fact that is not empty beside its label."""
    width = max(map(len, facts)) + 2
    for label, fact in facts.items():
        if fact:
            typer.echo(f"{label:<{width}}{fact}")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], text: Collection[int] = (0,)
) -> None:
    """Print columns: those in `text` flush left, the others flush right.

    In a wide table, each head is folded to about the width of its cells.
    """
    rows, heads = [*rows], [[head] for head in header]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    if rows and sum(widths) + 2 * len(widths) > _WIDE:
        cells = [max(map(len, column)) for column in zip(*rows, strict=True)]
        heads = [
            textwrap.wrap(head, max(width, _NARROW), break_long_words=False)
            for head, width in zip(header, cells, strict=True)
        ]
    from_the_bottom = zip_longest(*map(reversed, heads), fillvalue="")
    lines = [*[*from_the_bottom][::-1], *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = (f"{cell:{'<' if i in text else '>'}{widths[i]}}" for i, cell in enumerate(line))
        typer.echo("  ".join(padded).rstrip())


def print_results(results: Results) -> None:
    """Print what was run, how good the model is, who was paid, and why others were not."""
    from fedauth.app.overview import Overview

    overview = Overview(results)
    typer.echo(f"{overview.title}\n{overview.setting}")
    for table in overview.quality(), overview.pay(), overview.refusals():
        if table.rows:
            typer.echo()
            print_table(table.header, table.rows, table.text)
