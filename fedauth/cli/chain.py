"""`fedauth chain`: deploy a task's contract and read it."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedauth.cli import chain_payments
from fedauth.cli.options import (
    DEFAULT_DIRECTORY,
    Assignments,
    Directory,
    Json,
    MaxFee,
    RequesterKeyFile,
    Rpc,
    TaskName,
)
from fedauth.cli.terminal import changes, print_facts
from fedauth.cli.unlocking import read_requester
from fedauth.errors import InputError

if TYPE_CHECKING:
    from fedauth.ledger.directory import Location
    from fedauth.ledger.terms import Terms

app = typer.Typer(
    name="chain",
    help="Deploy, read and close a task's contract, in a saved chain or on a JSON-RPC node.",
    no_args_is_help=True,
)


@app.command()
def deploy(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="[TASK.toml]",
            help="A scenario, or with --key a real task. By default, the default simulation.",
            show_default=False,
        ),
    ] = None,
    task: TaskName = None,
    assignments: Assignments = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the run will go.")
    ] = DEFAULT_DIRECTORY,
    key: RequesterKeyFile = None,
    rpc: Rpc = None,
    max_fee: MaxFee = None,
) -> None:
    """Create a task's contract, with its whole budget in escrow."""
    from fedauth.ledger.directory import open_ledger

    asked = changes(assignments, task=task)
    if not key:
        location = _deploy_simulation(file, asked, out, rpc, max_fee)
    elif file:
        from fedauth.deployment.offer import Offer

        offer = Offer.load(Path(file), asked)
        location = offer.deploy(out, read_requester(key), rpc, max_fee=max_fee)
    else:
        raise InputError("--key is for a real task; name its TASK.toml too")
    typer.echo(f"{out}: contract {location.address} on chain {location.chain_id}")
    with open_ledger(out, rpc) as ledger:
        chain_payments.show_fees(ledger.deployment_cost())


def _deploy_simulation(
    file: str | None, asked: dict[str, Any], out: Path, rpc: str | None, max_fee: float | None
) -> Location:
    from fedauth.examples import find_example
    from fedauth.settings import read_toml
    from fedauth.simulation.contract import deploy_scenario
    from fedauth.simulation.scenario import load_scenario

    path = find_example(file) if file else None
    if path and "centre" in read_toml(path):
        raise InputError(f"{path} is a real task; name the requester's key with --key")
    return deploy_scenario(load_scenario(path, asked), out, rpc=rpc, max_fee=max_fee)


@app.command()
def status(directory: Directory, rpc: Rpc = None, as_json: Json = False) -> None:
    """Print a task's terms, where it stands, and each device's trust and earnings."""
    from fedauth.ledger.directory import open_ledger
    from fedauth.ledger.terms import show_ether

    with open_ledger(directory, rpc) as ledger:
        terms, state = ledger.terms, ledger.status()
        devices, balances = ledger.devices(), ledger.balances()
    if as_json:
        report = {
            **asdict(ledger.domain),
            "requester": ledger.requester_account,
            "version": ledger.version,
            "terms": asdict(terms),
            **asdict(state),
            "devices": {identity: asdict(device) for identity, device in devices.items()},
            "balances": balances,
        }
        typer.echo(json.dumps(report, default=bytes.hex))
        return
    phase = "in progress" if state.in_round else "finished"
    progress = f"round {state.round} {phase}" if state.round else "no round yet"
    facts = {
        "contract": f"{ledger.address} on chain {ledger.domain.chain_id}",
        "requester": ledger.requester_account,
        "key centre": terms.centre_key.hex(),
        "task": terms.task_hash.hex(),
        "validation": terms.validation_hash.hex(),
        "reward": f"{show_ether(terms.round_reward)} a round, for {terms.seats} seats",
        **_rules(terms, ledger.version),
        "state": f"{'closed' if state.closed else 'open'}, {progress}",
        "model": state.model_hash.hex() if state.round else "none yet",
        "budget": show_ether(state.budget),
        "owed": show_ether(sum(balances.values())),
    }
    print_facts(facts)
    if devices:
        typer.echo(f"\n{'device':<32}  trust  {'valid':>9}  earned")
    for identity, device in devices.items():
        share, earned = f"{device.valid_updates}/{device.updates}", show_ether(device.earned)
        stakes = {"bond": device.bond, "forfeited": device.forfeited}
        notes = [f"{name} {show_ether(wei)}" for name, wei in stakes.items() if wei]
        note = f" ({', '.join(notes)})" if (notes := notes + ["revoked"] * device.revoked) else ""
        typer.echo(f"{identity}  {device.trust:.3f}  {share:>9}  {earned}{note}")


def _rules(terms: Terms, version: int) -> dict[str, str]:
    from fedauth.ledger.terms import ONE, show_ether

    facts = {"forgetting": f"{terms.forgetting / ONE:g}"}
    if version == 1:
        return facts | {"version": "1, of fedauth 0.1.0; it can run no more rounds"}
    facts["rounds"] = f"at most {terms.rounds}, of {terms.round_seconds:,} s each"
    facts["weights"] = f"at most {terms.greatest_weight / ONE:g} equal shares an update"
    if terms.trustees:
        facts["trustees"] = ", ".join(trustee.account for trustee in terms.trustees)
        facts["sums"] = f"over groups of {terms.group}, with noise {terms.noise / ONE:g}"
    if terms.bond:
        source = "paid in first" if terms.bond_up_front else "paid in or built up from rewards"
        facts["bond"] = (
            f"{show_ether(terms.bond)}, {source}; forfeited under trust "
            f"{terms.forfeit_below / ONE:g}, after {terms.forgiven} forgiven refusals"
        )
        facts["lapses"] = f"{terms.idle_seconds:,} s after the latest round's deadline"
    return facts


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
            verdict = "     MAE  valid  grade  trust"
            typer.echo(f"round  {'device':<32}  update  {verdict}  {'time':>10}  reward")
        for entry in ledger.entries(number):
            if not entry.identity.startswith(device):
                continue
            if as_json:
                mae = entry.mae if math.isfinite(entry.mae) else None
                typer.echo(json.dumps(asdict(entry) | {"mae": mae}, default=bytes.hex))
            else:
                typer.echo(
                    f"{entry.round:>5}  {entry.identity}  {entry.update_hash[:4].hex()}  "
                    f"{entry.mae:6.4f}  {'yes' if entry.valid else 'no':<5}  {entry.grade:>5}  "
                    f"{entry.trust:.3f}  {entry.time:>10}  {show_ether(entry.reward)}"
                )


app.add_typer(chain_payments.app)
