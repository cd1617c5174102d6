"""Messages to real nodes, and their replies."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

from flwr.app import DEFAULT_TTL, Error, Message
from flwr.serverapp import Grid

from fedauth.flower_internals.core import ErrorCode

MEANWHILE = 1  # seconds between calls
_SOONEST = 0.01  # seconds until the first look for replies

Waiting = dict[str, Message]
"""Messages that have no reply yet, by their ids."""


class StreamingGrid(Grid):
    """Yields each reply as it arrives, where Flower's grids collect them all first."""

    pull_interval: float
    """The most seconds between looks for replies."""
    meanwhile: Callable[[], None] | None = None
    """Called now and then while replies are awaited. Its time does not count as theirs."""

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> Iterator[Message]:
        """Send at once. There is one exchange at a time."""
        messages = list(messages)
        if timeout is not None:
            # When a message expires Flower drops its reply too, even one that came in time and
            # is waiting to be read. So the timeout alone ends an exchange.
            for message in messages:
                message.metadata.ttl = timeout + DEFAULT_TTL
        waiting = self.post(messages)
        return self._replies(waiting, math.inf if timeout is None else time.monotonic() + timeout)

    @abstractmethod
    def connected(self) -> set[int]:
        """Return every node that is online, whether or not it is a device."""

    def post(self, messages: Sequence[Message]) -> Waiting:
        return dict(zip(self.push_messages(messages), messages, strict=True))

    def answers(self, waiting: Waiting) -> Iterator[Message]:
        """Yield the replies that have come, and strike off their messages.

        Flower lets any node answer any message, any number of times.
        """
        for reply in self.pull_messages([*waiting]) if waiting else ():
            name, sender = reply.metadata.reply_to_message_id, reply.metadata.src_node_id
            if name in waiting and waiting[name].metadata.dst_node_id == sender:
                del waiting[name]
                yield reply

    def end_exchange(self) -> None:
        """Drop what is left of an exchange, if this grid can."""

    def _replies(self, waiting: Waiting, end: float) -> Iterator[Message]:
        try:
            late, pause, due = False, _SOONEST, time.monotonic() + MEANWHILE
            while waiting and not late:
                time.sleep(pause := min(1.25 * pause, self.pull_interval))
                if self.meanwhile and (now := time.monotonic()) >= due:
                    self.meanwhile()
                    end, due = end + time.monotonic() - now, time.monotonic() + MEANWHILE
                # Before the replies are read, since a node may answer and then leave.
                late, connected = time.monotonic() >= end, self.connected()
                yield from self.answers(waiting)
                yield from _gone(waiting, connected)
        finally:
            self.end_exchange()


def _gone(waiting: Waiting, connected: set[int]) -> Iterator[Message]:
    for name in [n for n, sent in waiting.items() if sent.metadata.dst_node_id not in connected]:
        yield Message(Error(ErrorCode.NODE_UNAVAILABLE, "it has gone"), reply_to=waiting.pop(name))
