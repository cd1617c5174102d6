"""`fedauth pulse`: the wrist-pulse second factor."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fedauth.cli.options import Assignments, Json
from fedauth.cli.terminal import changes, print_json
from fedauth.cli.unlocking import ask_password, ask_secret
from fedauth.errors import InputError, NotEnoughEvidenceError

if TYPE_CHECKING:
    import polars as pl

    from fedauth.pulse.settings import PulseSettings
    from fedauth.pulse.windows import Evidence

app = typer.Typer(
    name="pulse",
    help="Log in with a passcode and a wrist pulse. The store's password and the passcode are "
    "asked for, or read from FEDAUTH_PASSWORD and FEDAUTH_PASSCODE.",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(help="Whose account.")]
Folder = Annotated[Path, typer.Option("--store", help="The folder of accounts.")]
Rate = Annotated[float | None, typer.Option(help="Samples a second, in place of a time column.")]
Columns = Annotated[
    list[str] | None, typer.Option("--column", help="A pulse column; repeat for more channels.")
]


@app.callback()
def _on_one_thread() -> None:
    # The matrices are small, and on a busy machine threads that wait for each other cost minutes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@app.command()
def enroll(
    name: Name,
    recordings: Annotated[list[Path], typer.Argument(help="CSV files, ideally of several days.")],
    folder: Folder,
    rate: Rate = None,
    columns: Columns = None,
    assignments: Assignments = None,
) -> None:
    """Enrol a person. The first enrolment creates the store and fixes its settings."""
    import numpy as np

    from fedauth.pulse.settings import PulseSettings
    from fedauth.pulse.store import Store
    from fedauth.pulse.verifier import Verifier, check_enrolment

    store = Store(folder)
    current = store.read().settings if store.exists() else PulseSettings()
    settings = current.replace(changes(assignments))
    features = np.vstack([_evidence(path, settings, rate, columns).features for path in recordings])
    passcode = ask_secret("passcode", name, new=True)
    check_enrolment(name, passcode, features)
    password = ask_password(folder, new=not store.exists())
    store.create(settings, password)
    verifier = Verifier(store, password)
    if verifier.settings != settings:
        raise InputError(f"{folder}: its settings are fixed; leave out --set, or use a new store")
    verifier.enroll(name, passcode, features)
    typer.echo(f"enrolled {name} from {len(features)} windows")


@app.command()
def verify(
    name: Name,
    recording: Annotated[Path, typer.Argument(help="A CSV file of 8 s or more.")],
    folder: Folder,
    rate: Rate = None,
    columns: Columns = None,
    as_json: Json = False,
) -> None:
    """Log in. Exits with 0 to accept, 1 to reject, and 3 if there is not enough evidence."""
    from fedauth.pulse.request import make_request
    from fedauth.pulse.store import Store
    from fedauth.pulse.verifier import RejectedError, Verifier

    def answer(decision: str, **details: object) -> None:
        if as_json:
            print_json(decision=decision, **details)
        else:
            typer.echo(decision)

    store = Store(folder)
    try:
        evidence = _evidence(recording, store.read().settings, rate, columns)
    except NotEnoughEvidenceError:
        answer("not enough evidence")
        raise
    verifier = Verifier(store, ask_password(folder))
    key, passcode = verifier.key(name), ask_secret("passcode", name)
    request = make_request(name, key, passcode, evidence.features, now=time.time())
    details = {"windows": len(evidence.features), "remarks": evidence.remarks()}
    try:
        warnings = verifier.verify(request, now=time.time())
    except RejectedError:
        answer("reject", **details)
        raise
    answer("accept", **details, warnings=warnings)
    if warnings:
        typer.echo(f"{warnings} attempt(s) since your last login had both factors wrong", err=True)


@app.command()
def revoke(name: Name, folder: Folder) -> None:
    """Delete a person's templates and passcode. Enrolling them again draws a new key."""
    from fedauth.pulse.store import Store
    from fedauth.pulse.verifier import Verifier

    Verifier(Store(folder), ask_password(folder)).revoke(name)
    typer.echo(f"revoked {name}")


@app.command()
def status(folder: Folder) -> None:
    """List who is enrolled and who is locked out, for the store's operator."""
    from fedauth.pulse.store import Store

    state = Store(folder).read()
    for name, account in state.accounts.items():
        standing = "locked; revoke and enrol again" if account.is_locked(state.settings) else "open"
        typer.echo(f"{name}: {len(account.templates)} templates, {standing}")


@app.command()
def evaluate(
    path: Annotated[Path, typer.Argument(help="AIST, BAMI-1, or PERSON/DAY/*.csv; folder or zip.")],
    method: Literal["default", "paper", "baseline"] = "default",
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1)] = 0,
    rate: Rate = None,
    columns: Columns = None,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Measure error rates, or on BAMI-1 the heart rate's error with and without removal."""
    from fedauth.data.files import list_files
    from fedauth.pulse import data_sets, evaluation
    from fedauth.pulse.heart_rate import heart_rate_errors
    from fedauth.pulse.recordings import CsvLayout
    from fedauth.pulse.settings import METHODS

    settings, files = METHODS[method].replace(changes(assignments)), list_files(path)
    if workouts := data_sets.read_bami(files):
        return _report(heart_rate_errors(workouts), [data_sets.BAMI_CREDIT], as_json)
    visits = data_sets.read_aist(files)
    remarks = [data_sets.AIST_CREDIT] if visits else []
    layout = CsvLayout.parse({"rate": rate, "columns": columns or ()})
    if not (visits := visits or data_sets.read_folders(files, layout)):
        raise InputError(f"{path}: not AIST, BAMI-1 or two people's folders of CSV recordings")
    windows = evaluation.collect_windows(visits, settings)
    results = evaluation.evaluate(windows, settings, protected=method != "baseline", seed=seed)
    return _report(results, remarks + windows.remarks, as_json)


def _evidence(
    path: Path, settings: PulseSettings, rate: float | None, columns: list[str] | None
) -> Evidence:
    from fedauth.pulse.recordings import CsvLayout, read_recording
    from fedauth.pulse.windows import gather_evidence

    recording = read_recording(path, CsvLayout.parse({"rate": rate, "columns": columns or ()}))
    try:
        evidence = gather_evidence(recording, settings)
    except NotEnoughEvidenceError as error:
        raise NotEnoughEvidenceError(f"{path}: {error}") from error
    for remark in evidence.remarks():
        typer.echo(f"{path}: {remark}", err=True)
    return evidence


def _report(table: pl.DataFrame, remarks: list[str], as_json: bool) -> None:
    import polars as pl

    if as_json:
        print_json(results=table.to_dicts(), remarks=remarks)
        return
    with pl.Config(
        tbl_formatting="ASCII_MARKDOWN",
        tbl_rows=-1,
        tbl_width_chars=120,
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
        float_precision=4,
    ):
        typer.echo("\n".join([str(table), *remarks]))
