"""The command line: one file a command, each of which parses, calls and prints.

Commands import the library inside their bodies, so that `--help` loads none of it.
"""

import importlib
import sys

import click
import typer
from typer.utils import get_params_from_function

from fedauth.cli.status import exit_status

_COMMANDS = [
    *("simulate", "experiment", "examples", "new", "report", "audit", "serve", "join", "trustee"),
    *("enroll", "verify", "watch", "chain", "keys", "data", "pulse", "sherlock"),
]

app = typer.Typer(
    help="Federated learning with signed updates, a quality gate and on-chain rewards.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
    rich_markup_mode="rich",
)
for name in _COMMANDS:
    app.add_typer(importlib.import_module(f"{__name__}.{name}").app)


def main() -> None:
    """Run a command, and exit with a status that says how it ended."""

    def run() -> int:
        command = _with_argument_help(typer.main.get_command(app))
        return command(prog_name="fedauth", standalone_mode=False) or 0

    sys.exit(exit_status(run))


def _with_argument_help(command: click.Command) -> click.Command:
    """Click 8.5 erases the help that Typer gives an argument, and Flower holds Typer back."""
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            _with_argument_help(inner)
    elif command.callback:
        declared = get_params_from_function(command.callback)
        for argument in command.params:
            if isinstance(argument, typer.core.TyperArgument):
                argument.help = getattr(declared[str(argument.name)].default, "help", None)
    return command
