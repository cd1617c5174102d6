"""`fedauth watch`: follow a recording or a live stream, and say when the phone changes hands."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedauth.cli.options import Reading, reading_settings
from fedauth.cli.terminal import changes, print_json
from fedauth.errors import InputError, NotEnoughEvidenceError

if TYPE_CHECKING:
    from fedauth.auth.monitor import Monitor, MonitorSettings
    from fedauth.data import ReadingSettings

app = typer.Typer()
_UNCOVERED = "a kind of motion that the profile does not cover"


class Detector(StrEnum):
    profile = "profile"
    sherlock = "sherlock"


@app.command()
def watch(
    path: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="An export, or - for standard input.")
    ],
    profile: Annotated[
        Path | None, typer.Option("--profile", metavar="PROFILE", help="From `enroll`.")
    ] = None,
    false_alarms_per_hour: Annotated[
        str | None, typer.Option(metavar="RATE", help="The target. By default 1.")
    ] = None,
    detector: Annotated[Detector, typer.Option(help="sherlock needs --owner.")] = Detector.profile,
    owner: Annotated[
        list[Path] | None,
        typer.Option(metavar="RECORDING", help="For sherlock to learn from. May be repeated."),
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End at the first alarm.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON at the end.")] = False,
    assignments: Reading = None,
) -> None:
    """Find no thief (exit 0), sound an alarm (1), or see too little to say (3)."""
    from fedauth.auth.monitor import Monitor, MonitorSettings
    from fedauth.auth.profile import Profile
    from fedauth.data import follow
    from fedauth.threads import one_thread

    settings = MonitorSettings.parse(changes(None, false_alarms_per_hour=false_alarms_per_hour))
    reading, alarms, first = reading_settings(assignments), 0, None
    uncovered = 0
    try:
        if detector is Detector.profile and profile and not owner:
            monitor = Monitor.of(Profile.read(profile), settings)
        elif detector is Detector.sherlock and owner and not profile:
            monitor = _sherlock(owner, reading, settings)
        else:
            raise InputError("give either --profile, or --detector sherlock with --owner")
        with one_thread():
            for alarm in monitor.watch(follow(path, reading)):
                if alarm.covered:
                    line = f"alarm at {alarm.second:.1f} s: not the owner's motion"
                    alarms, first = alarms + 1, first or alarm.second
                else:
                    line = f"not enough evidence at {alarm.second:.1f} s: {_UNCOVERED}"
                    uncovered += 1
                typer.echo(line, err=as_json)
                if stop:
                    break
        if uncovered and not alarms:
            raise NotEnoughEvidenceError(
                f"not enough evidence: {_UNCOVERED}, so the phone may have changed hands; its "
                "owner can add such a recording with `enroll --add`"
            )
    except NotEnoughEvidenceError as error:
        if as_json:
            print_json(decision="not enough evidence", reason=str(error))
        raise
    decision = "alarm" if alarms else "no alarm"
    if as_json:
        seen = {"windows": monitor.windows, "unused": monitor.unused}
        print_json(decision=decision, alarms=alarms, first_alarm=first, **seen)
    else:
        typer.echo(f"Alarms: {alarms}, in {monitor.windows:,} usable windows")
    raise typer.Exit(1 if alarms else 0)


def _sherlock(paths: list[Path], reading: ReadingSettings, settings: MonitorSettings) -> Monitor:
    from fedauth.auth.features import usable_windows
    from fedauth.auth.monitor import HOP, Monitor
    from fedauth.auth.settings import ModelSettings
    from fedauth.data import read_recordings
    from fedauth.sherlock import detector
    from fedauth.sherlock.motion import describe
    from fedauth.sherlock.settings import DetectorSettings

    kind, tuning = ModelSettings(hop=HOP), DetectorSettings()
    own = usable_windows((r for path in paths for r in read_recordings(path, reading)), kind)
    learnt = detector.Detector.learn(describe(own, tuning), tuning)
    steps = detector.Transitions(learnt.habits)
    rule = learnt.rule(settings.false_alarms_per_window)
    return Monitor(lambda windows: steps(describe(windows, tuning)), rule, kind)
