"""Asking for secrets, and opening what they guard."""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import typer

from fedauth.errors import InputError

if TYPE_CHECKING:
    from fedauth.identity import Wallet
    from fedauth.ledger.ledger import Ledger


def ask_secret(kind: Literal["password", "passcode"], of: Path | str, *, new: bool = False) -> str:
    """Return a secret from the environment or a prompt. Other users could see an argument."""
    variable = f"FEDAUTH_{kind.upper()}"
    if value := os.environ.get(variable):
        return value
    if not sys.stdin.isatty():
        raise InputError(f"no terminal to ask for the {kind}; set {variable}")
    question = f"{kind.title()} for {of}"
    return str(typer.prompt(question, hide_input=True, confirmation_prompt=new, err=True))


def ask_password(path: Path, *, new: bool = False) -> str:
    return ask_secret("password", path, new=new)


def read_requester(key: Path) -> Wallet:
    from fedauth.identity import Wallet
    from fedauth.identity.files import read_key

    return read_key(key, Wallet, ask_password(key))


def open_as_requester(
    directory: Path, key: Path | None, rpc: str | None, *, max_fee: float | None = None
) -> AbstractContextManager[Ledger]:
    """Open a directory's contract with the requester's key file, or else with its seed."""
    from fedauth.ledger.directory import open_ledger
    from fedauth.ledger.seed import simulated_requester

    wallet = read_requester(key) if key else simulated_requester(directory)
    return open_ledger(directory, rpc, wallet, max_fee=max_fee)


def read_payer(directory: Path, key: Path | None) -> Wallet:
    """Return the wallet in a key file of any kind, or else that of a simulation's requester."""
    from fedauth.identity.files import read_wallet
    from fedauth.ledger.seed import simulated_requester

    return read_wallet(key, ask_password(key)) if key else simulated_requester(directory)
