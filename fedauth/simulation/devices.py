"""A simulation's devices, and the grid that has them train elsewhere."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from flwr.app import Error, Message, RecordDict

from fedauth.federation.local_grid import LocalGrid
from fedauth.simulation.nodes import Nodes, Published
from fedauth.workers import Workers

OpenRound = tuple[int, bytes] | None
"""The chain's word on the round: its number, and the hash of its global model."""
Reply = RecordDict | Error
Train = Callable[[RecordDict, OpenRound, Sequence[int]], Iterable[tuple[int, Reply]]]
"""Sends one message to some nodes, and yields each of them with its reply."""


class Devices:
    """Answers for any device, in any process. None of them keeps anything between rounds."""

    def __init__(self, nodes: Nodes) -> None:
        self._open_round: OpenRound = None
        self._grid = LocalGrid(nodes.app(lambda: self._open_round), len(nodes.keys))

    def train(self, content: RecordDict, open_round: OpenRound, node: int) -> Reply:
        self._open_round = open_round
        reply = self._grid.deliver(Message(content, node, "train"))
        return reply.error if reply.has_error() else reply.content

    def train_on(
        self, workers: Workers, content: RecordDict, open_round: OpenRound, nodes: Sequence[int]
    ) -> Iterator[tuple[int, Reply]]:
        """A `Train`, given workers that have inherited these devices."""
        return zip(nodes, workers.map(partial(self.train, content, open_round), nodes), strict=True)


class EngineGrid(LocalGrid):
    """Only training goes to the engine. To answer a roll call costs less than to send it."""

    def __init__(self, nodes: Nodes, published: Published, train: Train) -> None:
        super().__init__(nodes.app(published), len(nodes.keys))
        self._published, self._train = published, train

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        """Every device is sent the same model."""
        messages = [*messages]
        if not messages or messages[0].metadata.message_type != "train":
            return super().send_and_receive(messages, timeout=timeout)
        asked = {message.metadata.dst_node_id: message for message in messages}
        replies = self._train(messages[0].content, self._published(), [*asked])
        return (Message(reply, reply_to=asked[node]) for node, reply in replies)
