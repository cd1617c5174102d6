"""`fedauth join`: be one device of a real task."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedauth.cli.options import (
    DEFAULT_ADDRESS,
    DEFAULT_INVITATION,
    DEFAULT_PATIENCE,
    DeviceKeyFile,
    InvitationFolder,
    OwnTask,
    Patience,
    Reading,
    RequiredRpc,
    Server,
)
from fedauth.cli.terminal import changes, print_facts, progress_bars
from fedauth.cli.unlocking import ask_password
from fedauth.errors import InputError

if TYPE_CHECKING:
    from fedauth.app.agreement import Agreement
    from fedauth.deployment.device import Participant
    from fedauth.ledger.terms import Terms

app = typer.Typer()


@app.command()
def join(
    key: DeviceKeyFile,
    data: Annotated[Path, typer.Option(metavar="PATH", help="Its own data.")],
    rpc: RequiredRpc,
    invitation: InvitationFolder = DEFAULT_INVITATION,
    server: Server = DEFAULT_ADDRESS,
    patience: Patience = DEFAULT_PATIENCE,
    task: OwnTask = None,
    assignments: Reading = None,
    yes: Annotated[bool, typer.Option("--yes", help="Accept the terms without asking.")] = False,
    accept_open: Annotated[
        bool, typer.Option("--accept-open", help="Take part even if the requester reads updates.")
    ] = False,
) -> None:
    """Show a task's terms, then train for it as a SuperNode until it is over."""
    from fedauth.deployment.address import Address
    from fedauth.deployment.device import OPEN_UPDATES, Participant
    from fedauth.deployment.invitation import Invitation
    from fedauth.identity import DeviceKey
    from fedauth.identity.files import read_key
    from fedauth.ledger.remote import RemoteChain
    from fedauth.ledger.terms import show_ether

    address, invited = Address.parse(server), Invitation.read(invitation, task)
    held = invited.agreement.load_task().load_local_data(
        invited.trainer, data, changes(assignments)
    )
    own = read_key(key, DeviceKey, ask_password(key))
    with RemoteChain(rpc, patience=patience) as chain:
        ledger = invited.location.open(chain)
        device = Participant(own, held, invited, ledger)
        device.check()
        _print_terms(device)
        if not device.is_over():
            if not (ledger.terms.trustees or accept_open):
                raise InputError(f"{OPEN_UPDATES}; add --accept-open if you agree to that")
            device.require_bond()
            if not (yes or typer.confirm("Take part?", err=True)):
                raise typer.Exit(1)
            with progress_bars():
                device.join(address, patience)
        record = ledger.devices()[own.identity]
        owed = ledger.balance(own.account)
    typer.echo(
        f"\nThe task is over: {record.valid_updates} of {record.updates} updates were valid, "
        f"and earned {show_ether(record.earned)}."
    )
    if record.forfeited:
        typer.echo(f"It forfeited {show_ether(record.forfeited)} of bond.")
    if owed:
        typer.echo(
            f"Collect {show_ether(owed)} with `fedauth chain withdraw {invitation} --key {key}`, "
            "or, with no Ether for the gas, ask the requester to send it."
        )


def _print_terms(device: Participant) -> None:
    from fedauth.ledger.terms import show_ether

    ledger, agreed = device.ledger, device.invitation.agreement
    terms, status = ledger.terms, ledger.status()
    facts = {
        "contract": f"{ledger.address} on chain {ledger.domain.chain_id}",
        "requester": ledger.requester_account,
        "task": f"{agreed.task}, {terms.task_hash.hex()}",
        "rounds": f"{agreed.rounds} of {terms.seats} seats; {status.round} have started",
        "reward": f"{show_ether(terms.share)} a share, by the rule {agreed.incentives.rule!r}, "
        f"to {device.key.account}",
        "escrow": show_ether(status.budget),
        "bond": _bond(terms),
        "judge": f"the requester, by the defense {agreed.defense!r}",
        "work": device.invitation.trainer.describe(device.data),
        **_privacy(terms, agreed),
        "public": f"your identity, {device.key.identity}, with its verdicts, trust and rewards",
    }
    print_facts(facts)


def _bond(terms: Terms) -> str:
    from fedauth.ledger.terms import ONE, show_ether

    if not terms.bond:
        return "none"
    source = "paid up front" if terms.bond_up_front else "held back from your first rewards"
    return (
        f"{show_ether(terms.bond)}, {source}; after {terms.forgiven} invalid updates, one that "
        f"leaves your trust under {terms.forfeit_below / ONE:g} forfeits it"
    )


def _privacy(terms: Terms, agreed: Agreement) -> dict[str, str]:
    if not terms.trustees:
        return {"updates": "OPEN: the requester reads each one, which tells of your data"}
    noise = f"ε = {agreed.epsilon:.3g} over all rounds" if terms.noise else "none"
    return {
        "updates": f"sealed: the requester sees sums over {terms.group} devices or more, and "
        f"{terms.opened_bits} bits of measurements of each update, without its sender's name",
        "trustees": " and ".join(trustee.account for trustee in terms.trustees),
        "noise": noise,
    }
