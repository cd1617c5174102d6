"""The command line: one file a command, each of which parses, calls and prints.

Commands import the library inside their bodies, so that `--help` loads none of it.
"""

import importlib
import sys

import typer

from fedauth.errors import FedauthError

_COMMANDS = [
    *("simulate", "experiment", "report", "audit", "serve", "join", "enroll", "verify", "watch"),
    *("chain", "keys", "data", "pulse", "sherlock"),
]

app = typer.Typer(
    help="Federated motion authentication with signed updates and on-chain rewards.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"max_content_width": 110},
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
    rich_markup_mode=None,
)
for command in _COMMANDS:
    app.add_typer(importlib.import_module(f"{__name__}.{command}").app)


def main() -> None:
    """Run a command, and turn fedauth's errors into one line and an exit status."""
    try:
        app(prog_name="fedauth")
    except FedauthError as error:
        typer.echo(f"fedauth: {error}", err=True)
        sys.exit(error.exit_status)
