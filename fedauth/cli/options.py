"""The arguments and options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedauth.cli.terminal import changes

if TYPE_CHECKING:
    from fedauth.data import ReadingSettings

DEFAULT_DIRECTORY = Path("runs/chain")
DEFAULT_ADDRESS = "127.0.0.1:8000"
DEFAULT_PATIENCE = 3600

Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change any setting. May be repeated."),
]
Reading = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Settle what a file leaves open, such as time_unit=ms."
    ),
]
TaskName = Annotated[
    str | None,
    typer.Option(
        "--task", metavar="NAME", help="By default motion; or classification, or file.py:Class."
    ),
]
OwnTask = Annotated[
    str | None,
    typer.Option("--task", metavar="file.py:Class", help="The task, if that is a user's code."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
KeepUpdates = Annotated[
    bool,
    typer.Option("--keep-updates", help="For a full audit. They reveal much of devices' data."),
]
Resume = Annotated[bool, typer.Option("--resume", help="Carry on the run in --out.")]

Directory = Annotated[
    Path, typer.Argument(metavar="DIR", help="A run, or a directory made by `chain deploy`.")
]
_RPC = typer.Option(envvar="FEDAUTH_RPC_URL", metavar="URL", help="A JSON-RPC node.")
Rpc = Annotated[str | None, _RPC]
RequiredRpc = Annotated[str, _RPC]
MaxFee = Annotated[
    float | None,
    typer.Option(
        metavar="GWEI", help="The most to pay for a unit of gas: FEDAUTH_MAX_FEE, or else 100."
    ),
]
DeviceKeyFile = Annotated[Path, typer.Option(metavar="FILE", help="The device's key.")]
RequesterKeyFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The requester's key. A simulation's follows from its seed."),
]


def reading_settings(assignments: list[str] | None) -> ReadingSettings:
    """Return what a `Reading` option asks for."""
    from fedauth.data import ReadingSettings

    return ReadingSettings.parse(changes(assignments))


DEFAULT_INVITATION = Path("invitation")
InvitationFolder = Annotated[
    Path,
    typer.Option("--invitation", metavar="DIR", help="The folder that the requester hands out."),
]
Server = Annotated[
    str, typer.Option("--server", metavar="HOST:PORT", help="The requester's SuperLink.")
]
OwnRule = Annotated[
    str | None,
    typer.Option(
        "--rule", metavar="file.py:Class", help="The reward rule, if it is a user's code."
    ),
]
Patience = Annotated[
    float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for others.")
]
