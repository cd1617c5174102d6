"""`fedauth sherlock`: work with the tables of the SherLock data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedauth.cli.options import Assignments, Json
from fedauth.cli.terminal import changes, print_json, print_table
from fedauth.errors import InputError

if TYPE_CHECKING:
    from fedauth.sherlock.join import Joined

app = typer.Typer(name="sherlock", help="Analyse the SherLock data set.", no_args_is_help=True)

Log = Annotated[Path, typer.Argument(metavar="MORIARTY.csv")]
Samples = Annotated[Path | None, typer.Option(metavar="TABLE.csv")]
Version = Annotated[str | None, typer.Option(metavar="N", help="Only this Moriarty's clues.")]
Out = Annotated[Path, typer.Option(metavar="OUT.csv", help="A new file that only you can read.")]


@app.command()
def clues(log: Log, as_json: Json = False) -> None:
    """Count the clues in a Moriarty log. With --json, print every one."""
    from fedauth.sherlock.tables import read_clues

    found = read_clues(log)
    if as_json:
        print_json(clues=found.to_dicts())
        return
    kinds = ["action", "action_type", "version"]
    counts = found.fill_null("").group_by(kinds).len().sort(kinds)
    rows = [[str(cell) for cell in row] for row in counts.iter_rows()]
    print_table(["Action", "Type", "Version", "Clues"], [*rows, ["All", "", "", str(len(found))]])


@app.command()
def join(
    log: Log,
    out: Out,
    applications: Samples = None,
    t4: Samples = None,
    version: Version = None,
    assignments: Assignments = None,
) -> None:
    """Write each clue beside the nearest sample of Moriarty's process and of the phone."""
    from fedauth.sherlock.tables import write_table

    _require_new(out)
    joined = _join(log, applications, t4, changes(assignments, version=version))
    write_table(out, joined.clues.hstack(joined.features))
    typer.echo(f"Wrote {out} (clues: {len(joined.clues):,}, features: {joined.features.width})")


@app.command()
def rank(
    log: Log,
    applications: Samples = None,
    t4: Samples = None,
    version: Version = None,
    as_json: Json = False,
    assignments: Assignments = None,
) -> None:
    """Rank features by what they tell about whether an action is malicious."""
    from fedauth.sherlock.ranking import rank

    joined = _join(log, applications, t4, changes(assignments, version=version))
    ranked = rank(joined)
    if as_json:
        print_json(clues=len(joined.clues), unmatched=joined.unmatched, features=ranked.to_dicts())
        return
    rows = [(name, f"{gain:.3f}", f"{r:+.3f}", str(n)) for name, gain, r, n in ranked.iter_rows()]
    print_table(["Feature", "Gain (bits)", "Correlation", "Clues"], rows)


@app.command()
def anonymise(
    table: Annotated[Path, typer.Argument(metavar="LOCATIONS.csv")],
    out: Out,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1)] = 0,
) -> None:
    """Replace latitude, longitude and altitude by the numbers of each user's own clusters."""
    from fedauth.sherlock.locations import anonymise, read_locations
    from fedauth.sherlock.tables import write_table

    _require_new(out)
    clusters = anonymise(read_locations(table), seed)
    write_table(out, clusters)
    typer.echo(f"Wrote {out} (rows: {len(clusters):,}, users: {clusters['user'].n_unique()})")


@app.command()
def detect(
    tables: Annotated[list[Path], typer.Argument(metavar="T2.csv...")],
    owner: Annotated[str | None, typer.Option(metavar="USER", help="If there are several.")] = None,
    thief: Annotated[
        str | None, typer.Option(metavar="USER", help="Whose rows follow the owner's last.")
    ] = None,
    learn: Annotated[
        str | None, typer.Option(metavar="FRACTION", help="Of her rows. By default 0.8.")
    ] = None,
    as_json: Json = False,
    assignments: Assignments = None,
) -> None:
    """Learn an owner's habits from her earlier T2 rows, and watch the rest. Exit 1 on an alarm."""
    from dataclasses import asdict

    from fedauth.sherlock.motion import read_motion
    from fedauth.sherlock.replay import ReplaySettings, replay

    settings = ReplaySettings.parse(changes(assignments, owner=owner, thief=thief, learn=learn))
    found = replay(read_motion(tables, settings.detector), settings)
    if as_json:
        print_json(**asdict(found))
    else:
        typer.echo(f"Learnt {found.situations} situations from {found.learnt:,} rows")
        typer.echo(f"Alarms in the owner's next {found.watched:,} rows: {len(found.alarms)}")
        for time in found.alarms:
            typer.echo(f"  at UUID {time}")
        if settings.thief:
            delay = found.thief_delay
            typer.echo(f"The thief was noticed at row {delay}" if delay else "The thief was missed")
    raise typer.Exit(1 if found.alarms or found.thief_delay else 0)


def _join(log: Path, applications: Path | None, t4: Path | None, asked: dict[str, Any]) -> Joined:
    from fedauth.sherlock.join import join
    from fedauth.sherlock.settings import JoinSettings
    from fedauth.sherlock.tables import read_clues

    settings = JoinSettings.parse(asked)
    joined = join(read_clues(log), applications=applications, t4=t4, settings=settings)
    notes: Sequence[tuple[str, object]] = (
        (f"clues with no sample within {settings.within:g} s", joined.unmatched),
        ("columns that hold words", ", ".join(joined.not_numeric)),
    )
    for reason, which in notes:
        if which:
            typer.echo(f"left out, {reason}: {which}", err=True)
    return joined


def _require_new(out: Path) -> None:
    if out.exists():
        raise InputError(f"{out} exists; choose another --out")
