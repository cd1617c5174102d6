"""`fedauth data`: look at recordings, convert them, and download the public sets."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedauth.cli.options import Json, Reading, reading_settings
from fedauth.cli.terminal import print_facts, print_json

if TYPE_CHECKING:
    from fedauth.data.survey import Survey

app = typer.Typer(
    name="data", help="Inspect, convert and download motion data.", no_args_is_help=True
)


@app.command()
def inspect(
    path: Annotated[str, typer.Argument(help="An export, a data set, or a data set's name.")],
    as_json: Json = False,
    assignments: Reading = None,
) -> None:
    """Say what was understood of a recording or a data set, and how much of it is usable."""
    from fedauth.data.sources import open_study
    from fedauth.data.survey import survey
    from fedauth.data.synthetic import population

    settings = reading_settings(assignments)
    found = survey(population(24, seed=0) if path == "synthetic" else open_study(path, settings))
    if as_json:
        print_json(**asdict(found))
    else:
        print_facts(_facts(found))


@app.command()
def convert(
    path: Annotated[Path, typer.Argument(help="An export: a file, a folder or a zip.")],
    out: Annotated[Path, typer.Argument(metavar="OUT.csv")],
    assignments: Reading = None,
) -> None:
    """Write a recording at 50 Hz, in SI units with Android's axes and signs."""
    from fedauth.data.convert import convert

    recordings = convert(path, out, reading_settings(assignments))
    rows = sum(len(recording.signal) for recording in recordings)
    typer.echo(f"Wrote {out} (rows: {rows:,}, gaps: {len(recordings) - 1})")


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="motionsense, hapt, mnist or fashion-mnist.")],
    url: Annotated[
        str | None,
        typer.Option(help="A mirror of the publisher's zip, or of its folder of IDX files."),
    ] = None,
) -> None:
    """Download a public data set once, so that --data NAME finds it."""
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    from fedauth.data import ReadingSettings
    from fedauth.data.fetch import fetch
    from fedauth.data.public.images import IMAGE_SETS
    from fedauth.data.sources import open_study

    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), DownloadColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(name, total=None)
        path = fetch(
            name,
            url=url,
            progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
    fetched = IMAGE_SETS.get(name) or open_study(str(path), ReadingSettings())
    typer.echo(f"Please cite {fetched.credit}", err=True)
    typer.echo(path)


def _facts(found: Survey) -> dict[str, str]:
    sensors = [
        " in ".join([f"{sensor} at {rate:g} Hz", *found.units.get(sensor, [])[:1]])
        for sensor, rate in found.rates.items()
    ]
    dropped, repaired = found.dropped_windows, found.repaired_samples
    single = sum(person.visits == 1 for person in found.people)
    return {
        "Format": ", ".join(found.layouts),
        "People": f"{len(found.people)}" + (f" ({single} with only one visit)" if single else ""),
        "Sensors": "; ".join(sensors),
        "Gravity": "estimated from the raw sensors"
        if found.gravity_estimated
        else "from the phone",
        "Doubts": "; ".join(
            doubt + (f" ({count} exports)" if count > 1 else "")
            for doubt, count in found.doubts.items()
        ),
        "Duration": f"{found.seconds:,.1f} s",
        "Stretches": f"{sum(person.recordings for person in found.people):,}",
        "Windows": f"{found.moving_windows:,} moving, {found.still_windows:,} still (3 s each)",
        "Dropped": f"{dropped['flat']:,} windows lying flat, {dropped['stuck']:,} stuck",
        "Repaired": f"{repaired['zero']:,} zero values, {repaired['jump']:,} jump points, "
        f"{repaired['missing']:,} missing or impossible samples",
        "Credit": found.credit,
    }
