"""The grid that a simulated requester talks to: an engine's, with the attackers cut in."""

from collections.abc import Callable, Iterable, Iterator

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid

from fedauth.errors import FedauthError
from fedauth.federation.messages import ROLL_CALL, round_of
from fedauth.flower_internals.core import Run
from fedauth.simulation.coalition import Coalition


class Relay(Grid):
    """Passes messages on, but lets the coalition answer for the devices that strike."""

    def __init__(self, grid: Grid, coalition: Coalition, announce: Callable[[], None]) -> None:
        """`announce` is called before each round's model goes out."""
        self._grid, self._coalition, self._announce = grid, coalition, announce
        self._identities: dict[int, str] = {}

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterable[Message]:
        messages = list(messages)
        if messages and messages[0].metadata.message_type == "train":
            return self._train(messages, timeout)
        replies = [*self._exchange(messages, timeout)]
        for reply in replies:
            answer = reply.content.config_records[ROLL_CALL]
            self._identities[reply.metadata.src_node_id] = str(answer["identity"])
        return replies

    def _train(self, messages: list[Message], timeout: float | None) -> Iterable[Message]:
        self._announce()
        number = round_of(messages[0].content)
        invited = {self._identities[m.metadata.dst_node_id]: m for m in messages}
        taken = {i: invited.pop(i) for i in sorted(invited) if self._coalition.strikes(i, number)}
        yield from self._exchange(invited.values(), timeout)
        if taken:
            yield from self._coalition.answer(taken, invited)

    def _exchange(self, messages: Iterable[Message], timeout: float | None) -> Iterator[Message]:
        """A simulated device fails only if this machine does, which must not change the results."""
        for reply in self._grid.send_and_receive(messages, timeout=timeout):
            if reply.has_error():
                raise FedauthError(
                    f"a simulated device failed with {reply.error.reason}; carry on with --resume"
                )
            yield reply

    def get_node_ids(self) -> Iterable[int]:
        return self._grid.get_node_ids()

    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        return self._grid.push_messages(messages)

    def pull_messages(self, message_ids: Iterable[str]) -> Iterable[Message]:
        return self._grid.pull_messages(message_ids)

    def create_message(
        self,
        content: RecordDict,
        message_type: str,
        dst_node_id: int,
        group_id: str,
        ttl: float | None = None,
    ) -> Message:
        return self._grid.create_message(content, message_type, dst_node_id, group_id, ttl)

    def set_run(self, run: Run) -> None:
        self._grid.set_run(run)

    @property
    def run(self) -> Run:
        return self._grid.run
