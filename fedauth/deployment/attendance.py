"""How long a device or a trustee stays with a task."""

import logging
import time
from collections.abc import Callable

from fedauth.deployment.node import FleetClient, open_supernode
from fedauth.errors import NetworkError
from fedauth.flower_internals.core import ClientAppCallable
from fedauth.ledger.view import LedgerView

POLL, RETRY = 1, 3  # seconds between questions to a SuperLink that answers, and one that does not


def is_over(ledger: LedgerView) -> bool:
    status = ledger.status()
    return status.closed or status.round - status.in_round >= ledger.terms.rounds


def attend(
    client: FleetClient,
    app: ClientAppCallable,
    ledger: LedgerView,
    patience: float,
    *,
    between: Callable[[], None] = lambda: None,
) -> None:
    """Answer the requester until the task is over, or has been silent for `patience` seconds.

    A SuperLink that has yet to start, or that restarts, is waited for. `between` is called
    whenever there is nothing to answer.
    """
    with open_supernode(client, app) as node:
        heard, trouble = time.monotonic(), ""
        while time.monotonic() - heard < patience:
            asked = time.monotonic()  # the SuperLink holds a question until it has a message
            try:
                if node.answer():
                    heard, trouble = time.monotonic(), ""
                else:
                    between()
                    time.sleep(max(0, asked + POLL - time.monotonic()))
            except NetworkError as error:
                if is_over(ledger):
                    return
                between()
                if str(error) != trouble:
                    logging.getLogger(__name__).warning("%s; trying again", error)
                trouble = str(error)
                time.sleep(RETRY)
    raise NetworkError(f"gave up after {patience:g} s: {trouble or 'no round has started'}")
