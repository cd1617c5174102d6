"""Step 1 of a round: who takes part."""

import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from flwr.app import ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid

from fedauth.errors import NetworkError, SignatureError
from fedauth.federation.messages import CONFIG, ROLL_CALL, ROUND, roll_call_digest
from fedauth.identity import verify
from fedauth.ledger.records import Domain
from fedauth.sharing.groups import Groups

_LEAST_WEIGHT = 0.05  # beside 1 for full trust, so that a bad record is not a life sentence
_POLL = 0.5  # seconds


@dataclass(frozen=True)
class RollCall:
    """What the nodes answered."""

    available: Mapping[str, list[int]]
    """The nodes that have signed that they are available, by their identity."""
    identities: Set[str]
    """Every identity that was claimed, available or not."""
    errors: Sequence[str]


def wait_for_nodes(grid: Grid, count: int, deadline: float) -> None:
    """Return once this many nodes are connected, or raise after `deadline` seconds."""
    end = time.monotonic() + deadline
    for attempt in itertools.count():
        if (connected := len([*grid.get_node_ids()])) >= count:
            return
        if (left := end - time.monotonic()) <= 0:
            raise NetworkError(f"after {deadline:g} s, {connected} of {count} nodes are connected")
        if not attempt:
            logging.getLogger(__name__).warning("waiting for nodes: %d of %d", connected, count)
        time.sleep(min(left, _POLL))


def roll_call(
    grid: Grid, number: int, deadline: float, domain: Domain, accounts: Mapping[str, str]
) -> RollCall:
    """Ask every node whether it is available in a round. `accounts` are those that may say so."""
    content = RecordDict({CONFIG: ConfigRecord({ROUND: number})})
    calls = [
        Message(content, node, f"query.{ROLL_CALL}", ttl=deadline, group_id=str(number))
        for node in grid.get_node_ids()
    ]
    available, identities, errors = defaultdict(list), set(), []
    for reply in grid.send_and_receive(calls, timeout=deadline):
        if reply.has_error():
            errors.append(reply.error.reason or f"error {reply.error.code}")
        elif answer := reply.content.config_records.get(ROLL_CALL):
            identities.add(identity := str(answer.get("identity")))
            node, signature = reply.metadata.src_node_id, answer.get("available")
            if identity in accounts and isinstance(signature, bytes):
                with suppress(SignatureError):
                    verify(roll_call_digest(domain, number, node), signature, accounts[identity])
                    available[identity].append(node)
    return RollCall(dict(available), identities, errors)


def select(
    trust: Mapping[str, float], seats: int, rng: np.random.Generator, groups: Groups
) -> list[str]:
    """Draw up to `seats` identities, with odds that grow as the square of trust.

    A group is drawn as one, since only a complete one is summed. Members who are awaited come
    first, and those whose update is already waiting last.
    """
    if len(trust) <= seats:
        return sorted(trust)
    parts = groups.divide(trust)
    weights = np.array([fmean(max(trust[i] ** 2, _LEAST_WEIGHT) for i in part) for part in parts])
    drawn = rng.choice(len(parts), min(seats, len(parts)), replace=False, p=weights / weights.sum())
    awaited = (identity for identity in groups.awaited() if identity in trust)
    ranked = dict.fromkeys([*awaited, *(identity for part in drawn for identity in parts[part])])
    return sorted(sorted(ranked, key=groups.waiting.__contains__)[:seats])
