"""The `fedauth chain` commands that move Ether, or end a round or a task."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedauth.cli.options import (
    Directory,
    MaxFee,
    RequesterKeyFile,
    Rpc,
)
from fedauth.cli.unlocking import open_as_requester, read_payer
from fedauth.errors import StorageError

if TYPE_CHECKING:
    from fedauth.identity import Wallet
    from fedauth.ledger.chain import Cost
    from fedauth.ledger.ledger import Ledger

PayerKeyFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The key that pays the gas. A simulation needs none."),
]

app = typer.Typer()


@app.command()
def withdraw(
    directory: Directory,
    owed: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[IDENTITY|ACCOUNT]...",
            help="Whom to pay. By default the key's own account, or for the requester everyone.",
        ),
    ] = None,
    key: PayerKeyFile = None,
    rpc: Rpc = None,
    max_fee: MaxFee = None,
) -> None:
    """Send rewards, and bonds that are free again, to the accounts that own them."""
    from fedauth.ledger.terms import show_ether

    with _paying(directory, key, rpc, max_fee) as (ledger, payer):
        if owed:
            accounts = [account for name in owed for account in ledger.accounts(name)]
        elif payer.account == ledger.requester_account:
            accounts = list(ledger.balances())
        else:
            accounts = [payer.account]
        total = 0
        for account in accounts:
            if amount := ledger.balance(account):
                ledger.withdraw(account, payer)
                typer.echo(f"{account} received {show_ether(amount)}")
                total += amount
    typer.echo(f"withdrew {show_ether(total)} in all")


@app.command()
def bond(
    directory: Directory,
    device: Annotated[
        str | None,
        typer.Argument(metavar="[IDENTITY|ACCOUNT]", help="Whose bond. By default the key's own."),
    ] = None,
    key: PayerKeyFile = None,
    rpc: Rpc = None,
    max_fee: MaxFee = None,
) -> None:
    """Pay in what a device's bond lacks. It goes back to the device, whoever paid."""
    from fedauth.ledger.terms import show_ether

    with _paying(directory, key, rpc, max_fee) as (ledger, payer):
        account = ledger.accounts(device)[-1] if device else payer.account
        amount = ledger.post_bond(account, payer, again=True)
    typer.echo(f"paid in {show_ether(amount)} for {account}")


@app.command()
def abandon(
    directory: Directory, key: RequesterKeyFile = None, rpc: Rpc = None, max_fee: MaxFee = None
) -> None:
    """Give up the open round. What it has paid stays paid, and the model stays as it was."""
    with _ending(directory, key, rpc, max_fee) as ledger:
        if (state := ledger.status()).in_round:
            ledger.abandon(state.round)
    typer.echo(f"abandoned round {state.round}" if state.in_round else "no round is open")


@app.command()
def expire(
    directory: Directory, key: PayerKeyFile = None, rpc: Rpc = None, max_fee: MaxFee = None
) -> None:
    """End the open round after its deadline. Any key may."""
    with _paying(directory, key, rpc, max_fee) as (ledger, payer):
        number = ledger.expire(payer)
    typer.echo(f"round {number} expired" if number else "no round is open")


@app.command()
def lapse(
    directory: Directory, key: PayerKeyFile = None, rpc: Rpc = None, max_fee: MaxFee = None
) -> None:
    """Close a bonded task that its requester has left idle, and free the bonds. Any key may."""
    with _paying(directory, key, rpc, max_fee) as (ledger, payer):
        ledger.lapse(payer)
    typer.echo("closed; bonds can be withdrawn")


@app.command()
def close(
    directory: Directory, key: RequesterKeyFile = None, rpc: Rpc = None, max_fee: MaxFee = None
) -> None:
    """End a task and any open round, and refund what nobody earned. Rewards stay withdrawable."""
    from fedauth.ledger.terms import show_ether

    with _ending(directory, key, rpc, max_fee) as ledger:
        refund = ledger.close()
        ledger.withdraw(ledger.requester_account)  # where a lapse leaves the refund
    typer.echo(f"closed; {show_ether(refund)} went back to {ledger.requester_account}")


@contextmanager
def _paying(
    directory: Path, key: Path | None, rpc: str | None, max_fee: float | None
) -> Iterator[tuple[Ledger, Wallet]]:
    from fedauth.ledger.directory import open_ledger

    with open_ledger(directory, rpc, max_fee=max_fee) as ledger:
        yield ledger, read_payer(directory, key)
    show_fees(ledger.spent)


@contextmanager
def _ending(
    directory: Path, key: Path | None, rpc: str | None, max_fee: float | None
) -> Iterator[Ledger]:
    """Open a contract as its requester, unless a run is using it."""
    from fedauth.ledger.directory import LOCK_FILE
    from fedauth.storage import locked

    with open_as_requester(directory, key, rpc, max_fee=max_fee) as ledger, ExitStack() as stack:
        try:
            stack.enter_context(locked(directory / LOCK_FILE))
        except StorageError as error:
            raise StorageError(f"{error}; stop that run first, or let it finish") from None
        yield ledger
    show_fees(ledger.spent)


def show_fees(cost: Cost) -> None:
    from fedauth.ledger.terms import show_ether

    if cost.gas:
        typer.echo(f"fees: {show_ether(cost.fee)} for {cost.gas:,} gas")
