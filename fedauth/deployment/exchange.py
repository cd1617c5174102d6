"""Waiting for the replies of real nodes."""

import math
import time
from collections.abc import Callable, Iterable, Iterator

from flwr.app import DEFAULT_TTL, Message
from flwr.serverapp import Grid

MEANWHILE = 1  # seconds between calls
_SOONEST = 0.01  # seconds until the first look for replies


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
        waiting = set(self.push_messages(messages))
        return self._replies(waiting, math.inf if timeout is None else time.monotonic() + timeout)

    def end_exchange(self, unanswered: set[str]) -> None:
        """Drop what is left of an exchange, if this grid can."""

    def _replies(self, waiting: set[str], end: float) -> Iterator[Message]:
        try:
            late, pause, due = False, _SOONEST, time.monotonic() + MEANWHILE
            while waiting and not late:
                time.sleep(pause := min(1.25 * pause, self.pull_interval))
                if self.meanwhile and (now := time.monotonic()) >= due:
                    self.meanwhile()
                    end, due = end + time.monotonic() - now, time.monotonic() + MEANWHILE
                late = time.monotonic() >= end
                for reply in self.pull_messages(waiting):
                    waiting.remove(reply.metadata.reply_to_message_id)
                    yield reply
        finally:
            self.end_exchange(waiting)
