"""A task on a development chain, with keys that follow from a seed: what any simulation needs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid

from fedauth.federation.bulletin import Bulletin
from fedauth.federation.client import Signer, signing_app, signing_mod
from fedauth.federation.journal import Journal
from fedauth.federation.local_grid import partition_of
from fedauth.federation.messages import ROLL_CALL
from fedauth.federation.sealing.keys import seeded_trustees
from fedauth.federation.sealing.trustee import Trustee
from fedauth.federation.wrapped_grid import WrappedGrid
from fedauth.flower_internals.core import ClientAppCallable, Mod
from fedauth.identity import DeviceKey, seeded_centre, seeded_device_key
from fedauth.identity.seeded import seeded_identity
from fedauth.ledger.development import fund
from fedauth.ledger.directory import Location, connect
from fedauth.ledger.escrow import establish, require_budget
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.records import sign_enrolment
from fedauth.ledger.rewards import Equal, RewardRule
from fedauth.ledger.seed import adopt_seed
from fedauth.ledger.terms import Incentives, Terms
from fedauth.workers import Workers

TRUSTEES_FOLDER = "trustees"  # of a simulation's directory, while it runs


@dataclass(frozen=True)
class Sandbox:
    """A funded contract, and the keys of its enrolled devices in the order of `partition-id`."""

    ledger: Ledger
    keys: Sequence[DeviceKey]
    directory: Path
    seed: int

    def signer(self, context: Context) -> Signer:
        """Return what a node in this process needs to take part."""
        key = self.keys[partition_of(context)]
        return Signer(key, self.ledger.domain, self.published, trustees=self.ledger.terms.trustees)

    def wrap(self, grid: Grid) -> Grid:
        """Return a grid that tells nodes in other processes what their `sandbox_app` needs."""
        return _InformingGrid(grid, self)

    def trustees(
        self, rule: RewardRule | None = None, *, workers: int | Workers = 1
    ) -> list[Trustee]:
        """Return the trustees that the terms name, if any, in this process."""
        folder, rule = self.directory / TRUSTEES_FOLDER, rule or Equal()
        return [
            Trustee(key, self.ledger, rule, folder / str(party), workers=workers)
            for party, key in enumerate(seeded_trustees(self.seed), 1)
            if self.ledger.terms.trustees
        ]

    def published(self) -> tuple[int, bytes] | None:
        """Return the open round and its parent model's hash, if a round is open."""
        return self.ledger.status().open_round


class _InformingGrid(WrappedGrid):
    def __init__(self, inner: Grid, sandbox: Sandbox) -> None:
        super().__init__(inner)
        self._sandbox = sandbox

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        messages, sandbox = list(messages), self._sandbox
        bulletin = Bulletin(
            seed=sandbox.seed,
            domain=sandbox.ledger.domain,
            trustees=sandbox.ledger.terms.trustees,
            open_round=sandbox.published(),
        )
        for message in messages:
            message.content = bulletin.added_to(message.content)
        return self.inner.send_and_receive(messages, timeout=timeout)


def sandbox_app(mods: Sequence[Mod] = ()) -> ClientApp:
    """Return `signing_app` for simulated devices in any process. Add its `train` function.

    It holds no sandbox, which cannot leave its process. It signs what the `mods` have made.
    """

    def signing(message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        return signing_mod(partial(_signer_for, message))(message, context, call_next)

    app = ClientApp(mods=[signing, *mods])

    @app.query(ROLL_CALL)
    def answer(message: Message, context: Context) -> Message:
        return signing_app(partial(_signer_for, message))(message, context)

    return app


def _signer_for(message: Message, context: Context) -> Signer:
    told = Bulletin.of(message.content)
    key = seeded_key(told.seed, partition_of(context))
    return Signer(key, told.domain, lambda: told.open_round, trustees=told.trustees)


@contextmanager
def open_sandbox(
    directory: Path,
    *,
    devices: int,
    rounds: int,
    seed: int = 0,
    terms: Terms | None = None,
    rpc: str | None = None,
) -> Iterator[Sandbox]:
    """Deploy a contract for `directory`, or take up the one that it has, and enrol the devices.

    By default the terms give every device a seat, and name no task or validation data.
    """
    terms = terms or Incentives().terms(
        centre_key=seeded_centre(seed).public_key,
        task_hash=bytes(32),
        validation_hash=bytes(32),
        seats=devices,
    )
    budget = rounds * terms.round_reward
    with connect(directory, rpc) as chain:
        if Journal(directory).checkpoint():  # a run in progress must never get a new contract
            Location.read(directory).open(chain)
        requester = fund(chain, adopt_seed(directory, chain, seed), budget)
        ledger = establish(directory, chain, requester, terms, budget)
        require_budget(ledger, rounds)
        keys = [seeded_key(seed, index) for index in range(devices)]
        ledger.enrol(sign_enrolment(key, ledger.domain) for key in keys)
        _post_bonds(ledger, keys)
        yield Sandbox(ledger, keys, directory, seed)


def _post_bonds(ledger: Ledger, keys: Sequence[DeviceKey]) -> None:
    """Where a bond is due up front, each device pays its own, once: after a forfeit it is out."""
    if ledger.terms.bond_up_front and ledger.terms.bond:
        devices = ledger.devices()
        for key in keys:
            if not devices[key.identity].paid_in:
                ledger.post_bond(key.account, fund(ledger.chain, key, ledger.terms.bond))


def seeded_key(seed: int, index: int) -> DeviceKey:
    """Return the key of a simulated device."""
    return seeded_device_key(seeded_centre(seed), seed, seeded_identity(seed, index))
