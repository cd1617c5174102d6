"""Step 1 of a round: who takes part."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from flwr.app import ConfigRecord, Message, RecordDict
from flwr.serverapp import Grid

from fedauth.federation.messages import CONFIG, ROLL_CALL, ROUND

_LEAST_WEIGHT = 0.05  # beside 1 for full trust, so that a bad record is not a life sentence


def roll_call(grid: Grid, number: int, deadline: float) -> dict[str, list[int]]:
    """Return the nodes that say they are available, by the identity that each claims.

    Nothing is signed yet, so several may claim one identity. All of them are sent the model,
    and a false claim cannot take the true device's turn.
    """
    content = RecordDict({CONFIG: ConfigRecord({ROUND: number})})
    calls = [
        Message(content, node, f"query.{ROLL_CALL}", ttl=deadline, group_id=str(number))
        for node in grid.get_node_ids()
    ]
    nodes = defaultdict(list)
    for reply in grid.send_and_receive(calls, timeout=deadline):
        answer = reply.content.config_records.get(ROLL_CALL) if reply.has_content() else None
        if answer and answer.get("available") is True:
            nodes[str(answer.get("identity"))].append(reply.metadata.src_node_id)
    return dict(nodes)


def select(trust: Mapping[str, float], seats: int, rng: np.random.Generator) -> list[str]:
    """Draw up to `seats` identities, with odds that grow as the square of trust."""
    identities = sorted(trust)
    if len(identities) <= seats:
        return identities
    weights = np.array([max(trust[identity] ** 2, _LEAST_WEIGHT) for identity in identities])
    drawn = rng.choice(len(identities), seats, replace=False, p=weights / weights.sum())
    return [identities[index] for index in sorted(drawn)]
