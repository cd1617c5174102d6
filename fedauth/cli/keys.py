"""`fedauth keys`: make keys in steps that can run on separate machines, and enrol them."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from fedauth.cli.options import DeviceKeyFile, Directory, MaxFee, RequesterKeyFile, Rpc
from fedauth.cli.unlocking import ask_password, open_as_requester

app = typer.Typer(
    name="keys",
    help="Create, enrol and retire keys. Passwords come from FEDAUTH_PASSWORD, or a prompt.",
    no_args_is_help=True,
)

Out = Annotated[Path, typer.Option(metavar="FILE", help="The file to create.")]


@app.command()
def centre(out: Out) -> None:
    """Create a key centre, and print its public key."""
    from fedauth.identity import files, setup

    created = setup(secrets.token_bytes(32))
    files.write_key(out, created, ask_password(files.unused(out), new=True))
    typer.echo(created.public_key.hex())


@app.command()
def requester(out: Out) -> None:
    """Create a requester's key, and print the account to send Ether to."""
    from fedauth.identity import Wallet, files

    wallet = Wallet(secrets.token_bytes(32))
    files.write_key(out, wallet, ask_password(files.unused(out), new=True))
    typer.echo(wallet.account)


@app.command()
def trustee(out: Out) -> None:
    """Create a trustee's key, and print its public keys, for the requester's task file."""
    from fedauth.federation.sealing.keys import TrusteeKey
    from fedauth.identity import Wallet, files

    wallet = Wallet(secrets.token_bytes(32))
    files.write_key(out, wallet, ask_password(files.unused(out), new=True))
    typer.echo(TrusteeKey(wallet).card)


@app.command()
def request(
    secret: Annotated[Path, typer.Option(metavar="FILE", help="The secret value to create.")],
    out: Out,
    identity: Annotated[
        str | None, typer.Option(help="Keep an identity, for a rotation. By default a new one.")
    ] = None,
) -> None:
    """On the device: create its half of a key and a request, and print its identity."""
    from fedauth.identity import files, generate_secret_value

    value = generate_secret_value(identity or secrets.token_hex(16), secrets.token_bytes(32))
    files.unused(out)
    files.write_key(secret, value, ask_password(files.unused(secret), new=True))
    files.write_request(out, value.request)
    typer.echo(value.identity)


@app.command()
def issue(
    request: Path,
    centre: Annotated[Path, typer.Option(metavar="FILE", help="The key centre.")],
    out: Out,
) -> None:
    """At the key centre: answer a request with a partial key, and print the identity."""
    from fedauth.identity import KeyCentre, files, generate_partial_key

    asked = files.read_request(request)
    issuer = files.read_key(centre, KeyCentre, ask_password(centre))
    partial = generate_partial_key(issuer, asked, secrets.token_bytes(32))
    files.write_partial(out, partial, asked, issuer.public_key)
    typer.echo(asked.identity)


@app.command()
def complete(
    partial: Path,
    secret: Annotated[Path, typer.Option(metavar="FILE", help="The request's secret value.")],
    out: Out,
) -> None:
    """On the device: join the two halves into its key, and print its account."""
    from fedauth.identity import SecretValue, files, generate_private_key

    password = ask_password(secret)
    value = files.read_key(secret, SecretValue, password)
    key = generate_private_key(*files.read_partial(partial, value), value)
    files.write_key(out, key, password)
    typer.echo(key.account)


@app.command()
def consent(
    directory: Directory,
    key: DeviceKeyFile,
    out: Out,
) -> None:
    """On the device: sign an enrolment in the task that DIR/ledger.json names."""
    from fedauth.identity import DeviceKey, files
    from fedauth.ledger.consent import write_enrolment
    from fedauth.ledger.directory import Location
    from fedauth.ledger.records import sign_enrolment

    domain = Location.read(directory).domain
    device = files.read_key(key, DeviceKey, ask_password(key))
    write_enrolment(out, sign_enrolment(device, domain))
    typer.echo(f"{device.identity} consents to {domain.contract} on chain {domain.chain_id}")


@app.command()
def enroll(
    directory: Directory,
    enrolments: list[Path],
    key: RequesterKeyFile = None,
    rpc: Rpc = None,
    max_fee: MaxFee = None,
) -> None:
    """As the requester: pin devices' keys on the chain."""
    from fedauth.ledger.consent import read_enrolment

    signed = [read_enrolment(path) for path in enrolments]
    with open_as_requester(directory, key, rpc, max_fee=max_fee) as ledger:
        ledger.enrol(signed)
        devices = ledger.devices()
    for enrolment in signed:
        device = devices[enrolment.identity]
        retired = device.revoked or device.account != enrolment.account
        typer.echo(f"{enrolment.identity} {'has retired this key' if retired else 'is enrolled'}")


@app.command()
def rotate(
    directory: Directory,
    enrolment: Path,
    key: RequesterKeyFile = None,
    rpc: Rpc = None,
    max_fee: MaxFee = None,
) -> None:
    """As the requester: replace a device's key between rounds. Its trust carries over."""
    from fedauth.ledger.consent import read_enrolment

    signed = read_enrolment(enrolment)
    with open_as_requester(directory, key, rpc, max_fee=max_fee) as ledger:
        ledger.rotate(signed)
    typer.echo(f"{signed.identity} now signs as {signed.account}")


@app.command()
def revoke(
    directory: Directory,
    identity: str,
    key: RequesterKeyFile = None,
    rpc: Rpc = None,
    max_fee: MaxFee = None,
) -> None:
    """As the requester: stop a device's key from earning, between rounds. Its balance stays."""
    with open_as_requester(directory, key, rpc, max_fee=max_fee) as ledger:
        ledger.revoke(identity)
    typer.echo(f"{identity} is revoked")


@app.command()
def show(
    key: Path,
    card: Annotated[
        bool, typer.Option("--card", help="Print again what `keys trustee` did.")
    ] = False,
) -> None:
    """Print the public side of a device's, a trustee's or a requester's key."""
    from fedauth.identity import DeviceKey, files

    wallet = files.read_wallet(key, ask_password(key))
    if card:
        from fedauth.federation.sealing.keys import TrusteeKey

        typer.echo(TrusteeKey(wallet).card)
        return
    typer.echo(f"account   {wallet.account}")
    if isinstance(wallet, DeviceKey):
        typer.echo(f"identity  {wallet.identity}\ncentre    {wallet.centre_key.hex()}")


@app.command()
def export(key: Path, out: Out) -> None:
    """Write a device's or a requester's key as an Ethereum keystore, under the same password."""
    from fedauth.identity import files

    password = ask_password(key)
    wallet = files.read_wallet(key, password)
    files.write_keystore(out, wallet, password)
    typer.echo(wallet.account)
