"""A Flower `Grid` whose nodes live in this process."""

import logging
from collections.abc import Iterable

from flwr.app import Context, Error, Message, RecordDict
from flwr.serverapp import Grid

from fedauth.errors import InputError
from fedauth.flower_internals.core import (
    SUPERLINK_NODE_ID,
    ClientAppCallable,
    ErrorCode,
    Run,
    act_as_server,
    set_message_id,
)
from fedauth.parallel import in_parallel

_RUN_ID = 1
_FIRST_NODE = SUPERLINK_NODE_ID + 1


def partition_of(context: Context) -> int:
    """Return a simulated node's place among the nodes, from 0."""
    return int(context.node_config["partition-id"])


class LocalGrid(Grid):
    """Runs one `ClientApp` for every node, each with its own `partition-id` and state.

    As on any grid, a node that raises sends an error reply, and the round goes on without it.
    Replies are made as they are read, so that a round of any size holds only a few.
    """

    def __init__(self, app: ClientAppCallable, nodes: int, *, workers: int = 1) -> None:
        if nodes < 1:
            raise InputError(f"a grid needs at least one node, not {nodes}")
        self._app, self._workers = app, workers
        self._contexts = {
            node: Context(
                _RUN_ID, node, {"partition-id": index, "num-partitions": nodes}, RecordDict(), {}
            )
            for index, node in enumerate(range(_FIRST_NODE, _FIRST_NODE + nodes))
        }
        self._pushed: dict[str, Message] = {}
        self._count = 0
        self.set_run(Run.create_empty(_RUN_ID))

    def set_run(self, run: Run) -> None:
        self._run = run
        act_as_server(run.run_id, run.run_id)

    @property
    def run(self) -> Run:
        return self._run

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    def get_node_ids(self) -> Iterable[int]:
        return list(self._contexts)

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        pushed = {str(number): m for number, m in enumerate(messages, self._count)}
        self._count += len(pushed)
        for name, message in pushed.items():
            set_message_id(message, name)
        self._pushed |= pushed
        return list(pushed)

    def pull_messages(  # type: ignore[override]
        self, reply_to_message_ids: Iterable[str] | None = None
    ) -> Iterable[Message]:
        names = [*self._pushed] if reply_to_message_ids is None else reply_to_message_ids
        messages = [self._pushed.pop(name) for name in names if name in self._pushed]
        # Threads pay off only where the work leaves the interpreter, as training does.
        training = any(message.metadata.message_type.startswith("train") for message in messages)
        return in_parallel(self.deliver, messages, self._workers if training else 1)

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """Deliver every message. No node is ever late here, so results never depend on time."""
        return self.pull_messages(self.push_messages(messages))

    def deliver(self, message: Message) -> Message:
        """Return one node's reply."""
        node = message.metadata.dst_node_id
        if message.has_content():  # often one object for all the nodes, which each may change
            message.content = RecordDict({name: r.copy() for name, r in message.content.items()})
        try:
            return self._app(message, self._contexts[node])
        except Exception as error:
            logging.getLogger(__name__).warning("node %d failed: %r", node, error)
            failure = Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, repr(error))
            return Message(failure, reply_to=message)
