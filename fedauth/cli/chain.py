"""`fedauth chain`: deploy a task's contract, read it, and move its Ether."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fedauth.cli.keys import Directory, RequesterKey, Rpc, ask_password, open_as_requester
from fedauth.errors import InputError

app = typer.Typer(
    name="chain",
    help="Deploy, read and close a task's contract, in a saved chain or on a JSON-RPC node.",
    no_args_is_help=True,
)

Json = Annotated[bool, typer.Option("--json", help="Print JSON, with amounts in wei.")]


@app.command()
def deploy(
    out: Annotated[Path, typer.Option(metavar="DIR")] = Path("runs/chain"),
    rounds: Annotated[int, typer.Option(min=1, help="The rounds to pay into escrow.")] = 60,
    seats: Annotated[int, typer.Option(min=1, help="The most updates that a round pays.")] = 12,
    key: RequesterKey = None,
    centre: Annotated[
        str | None, typer.Option(metavar="HEX", help="The key centre's public key.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Without --key, the seed of a simulation's keys.")] = 0,
    rpc: Rpc = None,
) -> None:
    """Create a task's contract, with its whole budget in escrow."""
    from fedauth.identity import Wallet, parse_centre_key, seeded_centre
    from fedauth.identity.files import read_key
    from fedauth.ledger.directory import deploy_into
    from fedauth.ledger.terms import Incentives

    if key and not centre:
        raise InputError("--key needs --centre, the public key that `fedauth keys centre` printed")
    centre_key = parse_centre_key(centre) if centre else seeded_centre(seed).public_key
    terms = Incentives().terms(
        centre_key=centre_key, task_hash=bytes(32), validation_hash=bytes(32), seats=seats
    )
    requester = read_key(key, Wallet, ask_password(key)) if key else seed
    location = deploy_into(out, rpc, requester, terms, rounds * terms.round_reward)
    typer.echo(f"{out}: contract {location.address} on chain {location.chain_id}")


@app.command()
def status(directory: Directory, rpc: Rpc = None, as_json: Json = False) -> None:
    """Print a task's terms, where it stands, and each device's trust and earnings."""
    from fedauth.ledger.directory import open_ledger
    from fedauth.ledger.terms import ONE, show_ether

    with open_ledger(directory, rpc) as ledger:
        terms, state = ledger.terms, ledger.status()
        devices, balances = ledger.devices(), ledger.balances()
    if as_json:
        report = {
            **asdict(ledger.domain),
            "requester": ledger.requester_account,
            "terms": asdict(terms),
            **asdict(state),
            "devices": {identity: asdict(device) for identity, device in devices.items()},
            "balances": balances,
        }
        typer.echo(json.dumps(report, default=bytes.hex))
        return
    phase = "in progress" if state.in_round else "finished"
    progress = f"round {state.round} {phase}" if state.round else "no round yet"
    lines = {
        "contract": f"{ledger.address} on chain {ledger.domain.chain_id}",
        "requester": ledger.requester_account,
        "key centre": terms.centre_key.hex(),
        "task": terms.task_hash.hex(),
        "validation": terms.validation_hash.hex(),
        "reward": f"{show_ether(terms.round_reward)} a round, for {terms.seats} seats",
        "forgetting": f"{terms.forgetting / ONE:g}",
        "state": f"{'closed' if state.closed else 'open'}, {progress}",
        "model": state.model_hash.hex() if state.round else "none yet",
        "budget": show_ether(state.budget),
        "owed": show_ether(sum(balances.values())),
    }
    for label, text in lines.items():
        typer.echo(f"{label:<12}{text}")
    if devices:
        typer.echo(f"\n{'device':<32}  trust  {'valid':>9}  earned")
    for identity, device in devices.items():
        share, earned = f"{device.valid_updates}/{device.updates}", show_ether(device.earned)
        note = " (revoked)" if device.revoked else ""
        typer.echo(f"{identity}  {device.trust:.3f}  {share:>9}  {earned}{note}")


@app.command()
def log(
    directory: Directory,
    number: Annotated[int | None, typer.Option("--round", help="Only this round.")] = None,
    device: Annotated[str, typer.Option(help="Only identities that start like this.")] = "",
    rpc: Rpc = None,
    as_json: Json = False,
) -> None:
    """Print the record of every update, one a line."""
    import math

    from fedauth.ledger.directory import open_ledger
    from fedauth.ledger.terms import show_ether

    with open_ledger(directory, rpc) as ledger:
        if not as_json:
            typer.echo(
                f"round  {'device':<32}  update       MAE  valid  trust  {'time':>10}  reward"
            )
        for entry in ledger.entries(number):
            if not entry.identity.startswith(device):
                continue
            if as_json:
                mae = entry.mae if math.isfinite(entry.mae) else None
                typer.echo(json.dumps(asdict(entry) | {"mae": mae}, default=bytes.hex))
            else:
                typer.echo(
                    f"{entry.round:>5}  {entry.identity}  {entry.update_hash[:4].hex()}  "
                    f"{entry.mae:6.4f}  {'yes' if entry.valid else 'no':<5}  {entry.trust:.3f}  "
                    f"{entry.time:>10}  {show_ether(entry.reward)}"
                )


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
    key: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The key that pays the gas. A simulation needs none."),
    ] = None,
    rpc: Rpc = None,
) -> None:
    """Send rewards to the accounts that earned them."""
    from fedauth.identity.files import read_wallet
    from fedauth.ledger.directory import open_ledger, simulated_requester
    from fedauth.ledger.terms import show_ether

    with open_ledger(directory, rpc) as ledger:
        payer = read_wallet(key, ask_password(key)) if key else simulated_requester(directory)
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
def close(directory: Directory, key: RequesterKey = None, rpc: Rpc = None) -> None:
    """End a task, and return to the requester what nobody earned. Rewards stay withdrawable."""
    from fedauth.ledger.terms import show_ether

    with open_as_requester(directory, key, rpc) as ledger:
        refund = ledger.close()
    typer.echo(f"closed; {show_ether(refund)} went back to {ledger.requester_account}")
