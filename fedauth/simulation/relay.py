"""The grid that a simulated requester talks to: an engine's, with the attackers cut in."""

from collections.abc import Callable, Iterable, Iterator

from flwr.app import Message
from flwr.serverapp import Grid

from fedauth.errors import FedauthError
from fedauth.federation.messages import ROLL_CALL, round_of
from fedauth.federation.wrapped_grid import WrappedGrid
from fedauth.simulation.coalition import Coalition


class Relay(WrappedGrid):
    """Passes messages on, but lets the coalition answer for the devices that strike."""

    def __init__(self, grid: Grid, coalition: Coalition, announce: Callable[[], None]) -> None:
        """`announce` is called before each round's model goes out."""
        super().__init__(grid)
        self._coalition, self._announce = coalition, announce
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
        for reply in self.inner.send_and_receive(messages, timeout=timeout):
            if reply.has_error():
                raise FedauthError(
                    f"a simulated device failed with {reply.error.reason}; carry on with --resume"
                )
            yield reply
