"""`fedauth enroll`: make an owner's profile from her recordings."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedauth.cli.options import Reading, reading_settings
from fedauth.cli.terminal import changes
from fedauth.errors import InputError

if TYPE_CHECKING:
    from fedauth.auth.profile import Profile

app = typer.Typer()


@app.command()
def enroll(
    paths: Annotated[
        list[Path], typer.Argument(metavar="RECORDING...", help="Files, folders or zips.")
    ],
    run: Annotated[Path, typer.Option("--model", metavar="RUN", help="A run directory.")],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="Only you can read it.")],
    false_accept_rate: Annotated[
        str | None,
        typer.Option(metavar="FRACTION", help="How often a stranger may pass. By default 0.01."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a profile.")] = False,
    add: Annotated[bool, typer.Option("--add", help="Add to the profile in --out.")] = False,
    allow_mismatch: Annotated[
        bool,
        typer.Option(
            "--allow-mismatch",
            help="Enrol on motion unlike the background people's. Most strangers may then pass.",
        ),
    ] = False,
    assignments: Reading = None,
) -> None:
    """Make an owner's profile from a few minutes of walking."""
    from fedauth.auth.cohort import BACKGROUND_FILE
    from fedauth.auth.model import Model
    from fedauth.auth.profile import Profile
    from fedauth.auth.settings import ProfileSettings
    from fedauth.data import read_recordings
    from fedauth.manifest import Manifest
    from fedauth.threads import one_thread

    if add and replace:
        raise InputError("--add keeps what a profile knows and --replace discards it; give one")
    earlier = Profile.read(out) if add else None
    asked = changes(None, false_accept_rate=false_accept_rate)
    settings = (earlier.settings if earlier else ProfileSettings()).replace(asked)
    reading = reading_settings(assignments)
    recordings = (found for path in paths for found in read_recordings(path, reading))
    with one_thread():
        if (hashes := Manifest.of_run(run).hashes) and BACKGROUND_FILE not in hashes:
            # A summary of 0.1.0. Only the contract has that hash, and it is slow to open.
            from fedauth.app.audit import check_public_data

            check_public_data(run)
        fit = earlier.add if earlier else Profile.enroll
        profile = fit(Model.read(run), recordings, settings, allow_mismatch=allow_mismatch)
    profile.write(out, replace=replace or add)
    typer.echo(
        f"Wrote {out} from {profile.enrolled_seconds:,.0f} s of motion, for model "
        f"{profile.model_sha256[:12]}. Threshold {profile.threshold:.3f}, for a false-accept rate "
        f"of {settings.false_accept_rate * 100:g}%."
    )
    typer.echo("\n".join(_outlook(profile)))
    if profile.enrolled and profile.enrolled.foreign:
        typer.echo(
            "warning: your motion is unlike that of the model's background people, so this "
            "profile may admit most strangers. Let it guard nothing.",
            err=True,
        )


def _outlook(profile: Profile) -> Iterator[str]:
    if enrolled := profile.enrolled:
        slow, fast = enrolled.coverage.steps_a_minute
        yield (
            f"It covers {slow:.0f}-{fast:.0f} steps a minute, and kinds of motion that make up "
            f"{enrolled.background_covered:.0%} of the background people's. Add others, such as "
            "stairs or jogging, with --add."
        )
        if enrolled.volunteer:
            yield "One background person moves as you do. She was taken for you, and left out."
    refused = max(profile.expected_refusals, 0.01)
    yield (
        f"Expect it to refuse about {refused:.0%} of your tries on 15 s of such motion, mostly "
        "after the phone has been put back differently."
    )
