"""How a step reaches the contract: in batches that fit, and again if the chain moved under it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from typing import Any, Concatenate

from fedauth.errors import LedgerError
from fedauth.identity import Wallet
from fedauth.ledger import abi
from fedauth.ledger.chain import Chain, Cost, RevertError, SupersededError, TooLargeError
from fedauth.ledger.history import History
from fedauth.ledger.view import LedgerView

MOST_TRIES = 10


class RefusedError(LedgerError):
    """The contract would not take a call."""


class Writer(LedgerView):
    """A contract, and the key that writes to it unless a step names another."""

    def __init__(
        self, chain: Chain, address: str, requester: Wallet | None = None, *, deploy_block: int = 0
    ) -> None:
        super().__init__(chain, address, deploy_block=deploy_block)
        if requester and requester.account != self.requester_account:
            raise LedgerError(
                f"the requester of {self.address} is {self.requester_account}, "
                f"not {requester.account}"
            )
        self._requester = requester
        self.spent = Cost()
        """On the transactions that this object has sent."""

    def _caught_up(self, sender: Wallet | None = None) -> History:
        """Return the history, once whatever was sent before a crash has been mined."""
        self.chain.wait_for(self._signer(sender))
        return self._sync()

    def _send(
        self, function: str, *arguments: Any, sender: Wallet | None = None, value: int = 0
    ) -> None:
        data = abi.encode_call(function, *arguments, version=self.version)
        history = self._history
        seen = history.events
        try:
            with explaining():
                receipt = self.chain.transact(self._signer(sender), self.address, data, value)
        except RefusedError as error:
            if self._sync() is not history or history.events != seen:
                raise SupersededError(str(error)) from None
            raise
        self.spent += receipt.cost

    def _signer(self, sender: Wallet | None) -> Wallet:
        if not (signer := sender or self._requester):
            raise LedgerError("this ledger was opened without a key, so it can only be read")
        return signer


def step[Owner: Writer, **Arguments, Result](
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result]:
    """Run an idempotent write again from its start whenever the chain changes under it."""

    @wraps(method)
    def persisting(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        for _ in range(MOST_TRIES - 1):
            with suppress(SupersededError):
                return method(self, *args, **kwargs)
        return method(self, *args, **kwargs)

    return persisting


def in_batches(count: int, size: int, send: Callable[[int, int], None]) -> None:
    """Send `count` items, at least once, in batches that are halved until the chain takes them."""
    start = 0
    while True:
        end = min(count, start + size)
        try:
            send(start, end)
        except TooLargeError:
            if end - start <= 1:
                raise
            size = (end - start + 1) // 2
            continue
        if (start := end) == count:
            return


@contextmanager
def explaining() -> Iterator[None]:
    try:
        yield
    except RevertError as error:
        if not error.data:  # how running out of gas in a signature check shows
            raise TooLargeError("the transaction needs more gas than the chain allows") from None
        raise RefusedError(f"the contract refused: {abi.explain(error.data)}") from None
