"""A real task, from its deployed contract to its run directory."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from flwr.serverapp import Grid

from fedauth.app.results import Results
from fedauth.app.run import Run, conduct
from fedauth.app.server import Requester
from fedauth.deployment.address import Address
from fedauth.deployment.credentials import ServerCredentials, login_key
from fedauth.deployment.link import SuperLink, open_superlink
from fedauth.deployment.lobby import Lobby
from fedauth.deployment.offer import Offer
from fedauth.deployment.stock import StockLink
from fedauth.errors import InputError
from fedauth.federation.journal import Journal
from fedauth.federation.sealing.keys import read_card
from fedauth.federation.settlement import Settlement
from fedauth.identity import Wallet
from fedauth.ledger.abi import VERSION
from fedauth.ledger.directory import LOCATION_FILE, LOCK_FILE, Location, connect
from fedauth.ledger.escrow import require_budget, require_terms
from fedauth.ledger.ledger import Ledger
from fedauth.manifest import SUMMARY_FILE
from fedauth.storage import locked


@dataclass(frozen=True, kw_only=True)
class Service:
    """How a task is served. None of it is part of the task, so a resumed run may change it."""

    rpc: str
    network: Address | Grid
    """Where fedauth's own SuperLink is to listen, or else the grid of a stock one."""
    patience: float
    """Seconds to wait for the quorum, for a trustee, or for the chain's node."""
    max_fee: float | None = None
    """The most gwei to pay for a unit of gas."""
    stop: Event = field(default_factory=Event)
    """Once set, no further round starts."""
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None


def serve(
    offer: Offer,
    key: Wallet,
    out: Path,
    service: Service,
    *,
    keep_updates: bool = False,
    resume: bool = False,
) -> Results:
    """Run a task on the contract that `Offer.deploy` gave the directory `out`.

    Resuming a finished task sends again whatever the chain has lost of it.
    """
    if not (out / LOCATION_FILE).exists():
        raise InputError(f"{out} holds no contract; make one with `fedauth chain deploy`")
    if keep_updates and offer.file.updates == "sealed":
        raise InputError('sealed updates cannot be kept; the task file needs updates = "open"')
    file = offer.file
    settings = file.published() | {"keep_updates": keep_updates, "fingerprints": offer.fingerprints}

    def work(run: Run) -> Results:
        with connect(out, service.rpc, patience=service.patience, max_fee=service.max_fee) as chain:
            return _federate(offer, key, Location.read(out).open(chain, key), run, service)

    was_finished = (out / SUMMARY_FILE).exists()
    results = conduct(file, settings, out, work, resume=resume)
    if was_finished:
        with (
            locked(out / LOCK_FILE),
            connect(out, service.rpc, patience=service.patience, max_fee=service.max_fee) as chain,
        ):
            if (ledger := Location.read(out).open(chain, key)).version == VERSION:
                settlement = Settlement(ledger, Journal(out), service.patience)
                settlement.after(file.rounds, settlement.require_agreement)
    return results


def _federate(offer: Offer, key: Wallet, ledger: Ledger, run: Run, service: Service) -> Results:
    file, domain = offer.file, ledger.domain
    ledger.require_current()
    require_terms(ledger, offer.terms())
    require_budget(ledger, file.rounds)
    with _open_link(service.network, offer, ServerCredentials(key, domain)) as link:
        trustees = [
            link.admit_trustee(trustee.account, login_key(public_key, domain), file.deadline)
            for trustee, public_key in map(read_card, file.trustees)
        ]
        lobby = Lobby(link, ledger, trustees, file.quorum, file.deadline, service.patience)
        requester = Requester(
            agreement=file,
            validator=offer.validator,
            defense=offer.defense,
            rule=offer.rule,
            trustees=trustees,
            patience=service.patience,
            ledger=ledger,
            journal=run.journal,
            lobby=lambda number: lobby.wait(number, settlement, service.stop),
            evaluate=lambda number, _: service.progress("Rounds", number, file.rounds),
        )
        settlement: Settlement = requester.strategy.settlement
        link.grid.meanwhile = settlement.mend
        lobby.admit(ledger.eligible())
        if isinstance(link, SuperLink):
            logging.getLogger(__name__).info("listening on %s", link.address)
        run.federate(requester, link.grid)
        results = settlement.after(file.rounds, lambda: run.results(ledger))
    return replace(results, summary={**results.summary, "synthetic": file.synthetic})


@contextmanager
def _open_link(
    network: Address | Grid, offer: Offer, credentials: ServerCredentials
) -> Iterator[SuperLink | StockLink]:
    if isinstance(network, Grid):
        yield StockLink(network, credentials.domain)
    else:
        with open_superlink(network, credentials.context()) as link:
            link.grid.allowance = _largest_reply(offer)
            yield link


def _largest_reply(offer: Offer) -> int:
    """In bytes: eight a value, as a share has, twice over."""
    model = offer.file.initial_model(offer.validator.trainer)
    return 16 * sum(array.size for array in model.values()) + 2**20
