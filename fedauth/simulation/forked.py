"""A simulation's devices on the workers of this machine."""

from collections.abc import Iterable, Iterator
from functools import partial

from flwr.app import Error, Message, RecordDict

from fedauth.federation.local_grid import LocalGrid
from fedauth.simulation.nodes import Nodes, Published
from fedauth.workers import Workers


class Devices:
    """Answers for any device, in any process. None of them keeps anything between rounds."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self._open_round: tuple[int, bytes] | None = None
        self._grid = LocalGrid(nodes.app(lambda: self._open_round), len(nodes.keys))

    def train(
        self, content: RecordDict, open_round: tuple[int, bytes] | None, node: int
    ) -> RecordDict | Error:
        """Return a node's reply to a round's message, given the chain's word on that round."""
        self._open_round = open_round
        reply = self._grid.deliver(Message(content, node, "train"))
        return reply.error if reply.has_error() else reply.content


class WorkersGrid(LocalGrid):
    """Only training goes to the workers. To answer a roll call costs less than to send it."""

    def __init__(self, devices: Devices, published: Published, workers: Workers) -> None:
        super().__init__(devices.nodes.app(published), len(devices.nodes.keys))
        self._devices, self._published, self._pool = devices, published, workers

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        messages = [*messages]
        if messages and messages[0].metadata.message_type == "train":
            return self._train(messages)
        return super().send_and_receive(messages, timeout=timeout)

    def _train(self, messages: list[Message]) -> Iterator[Message]:
        """Every device is sent the same content."""
        train = partial(self._devices.train, messages[0].content, self._published())
        replies = self._pool.map(train, (message.metadata.dst_node_id for message in messages))
        for reply, message in zip(replies, messages, strict=True):
            yield Message(reply, reply_to=message)
