"""`fedauth serve`: be the requester of a real task."""

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from fedauth.cli.options import (
    DEFAULT_ADDRESS,
    DEFAULT_DIRECTORY,
    DEFAULT_PATIENCE,
    Assignments,
    KeepUpdates,
    MaxFee,
    RequiredRpc,
    Resume,
    TaskName,
)
from fedauth.cli.terminal import changes, print_results, progress_bars
from fedauth.cli.unlocking import read_requester

app = typer.Typer()


@app.command()
def serve(
    file: Annotated[Path, typer.Argument(metavar="TASK.toml", help="The file that was deployed.")],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The requester's key.")],
    rpc: RequiredRpc,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The directory made by `chain deploy`.")
    ] = DEFAULT_DIRECTORY,
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where devices connect.")
    ] = DEFAULT_ADDRESS,
    patience: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for others.")
    ] = DEFAULT_PATIENCE,
    max_fee: MaxFee = None,
    task: TaskName = None,
    assignments: Assignments = None,
    keep_updates: KeepUpdates = False,
    resume: Resume = False,
) -> None:
    """Run a real task on Flower's SuperLink, judge its devices' updates and pay them."""
    from fedauth.app.report import write_report
    from fedauth.deployment import requester
    from fedauth.deployment.address import Address
    from fedauth.deployment.offer import Offer

    logging.getLogger("flwr").disabled = True  # it reports every request, a stranger's too
    address, offer = Address.parse(listen), Offer.load(file, changes(assignments, task=task))
    wallet = read_requester(key)
    with progress_bars() as progress, _stop_on_signal() as stop:
        service = requester.Service(
            rpc=rpc,
            network=address,
            patience=patience,
            max_fee=max_fee,
            stop=stop,
            progress=progress,
        )
        results = requester.serve(
            offer, wallet, out, service, keep_updates=keep_updates, resume=resume
        )
    print_results(results)
    typer.echo(f"\nReport: {write_report(out)}")


@contextmanager
def _stop_on_signal() -> Iterator[Event]:
    """Let a first Ctrl-C wait for the round's end: keys change and tasks close only then."""
    stop = Event()

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def request_stop(*_: object) -> None:
        restore()
        stop.set()
        logging.getLogger(__name__).info("stopping after this round; interrupt again to stop now")

    before = {n: signal.signal(n, request_stop) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        restore()
