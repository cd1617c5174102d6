"""The `Grid` of a SuperLink in this process.

Flower's own waits minutes for a reply whose sender died while uploading it, and raises on one that
it cannot parse. Here either device is simply absent, and the deadline holds.
"""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import cast

from flwr.app import Error, Message

from fedauth.deployment.exchange import StreamingGrid
from fedauth.deployment.replies import read_content
from fedauth.errors import NetworkError
from fedauth.flower_internals.core import ErrorCode, act_as_server, set_message_id
from fedauth.flower_internals.superlink import (
    NOOP_FEDERATION_ID,
    NOOP_FLWR_AID,
    HeartbeatSender,
    InMemoryGrid,
    InMemoryLinkState,
    LinkStateFactory,
    TaskType,
)
from fedauth.flower_internals.transport import (
    get_all_nested_objects,
    get_object_tree,
    make_message,
    no_object_id_recompute,
    remove_content_from_message,
)

_DOWNLOADS = 2  # of a message, by the node that it is for
_FRAMING = 64  # bytes around an object in a response, at most


@dataclass
class Credit:
    """The bytes that a node may still send and fetch."""

    upload: float
    download: float


class LinkGrid(StreamingGrid, InMemoryGrid):
    """Passes messages through the SuperLink's object store, where remote nodes look for them."""

    def __init__(self, state_factory: LinkStateFactory) -> None:
        super().__init__(state_factory)
        self._arriving: dict[str, Message] = {}
        """Replies without their content, by the id of the message that each answers."""
        self.hidden: set[int] = set()
        """Nodes that are no devices."""
        self.allowance: float = math.inf
        """The bytes that a device may send in answer to one message."""
        self.credit: dict[int, Credit] = {}
        """Of the nodes that have a message to answer."""
        self.posted: Callable[[int], None] = lambda node: None
        """Called when there is a new message for a node."""

    def get_node_ids(self) -> Iterable[int]:
        return [node for node in super().get_node_ids() if node not in self.hidden]

    def is_connected(self, node: int) -> bool:
        return node in super().get_node_ids()

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        """Messages share objects, so all are stored before any node can have its own deleted."""
        messages = list(messages)
        with no_object_id_recompute():
            for message in messages:
                self._store_objects(message)
            for message in messages:
                if not self.state.store_message_ins(remove_content_from_message(message)):
                    raise NetworkError("the SuperLink's run has lapsed; carry on with --resume")
                self.posted(message.metadata.dst_node_id)
        return [message.metadata.message_id for message in messages]

    def pull_messages(self, message_ids: Iterable[str]) -> Iterator[Message]:
        """Yield the replies that have arrived in full. Each leaves the store as it is read."""
        asked = set(message_ids)
        state = cast(InMemoryLinkState, self.state)
        with state.lock:  # Flower raises if asked about a message that a device had it drop
            unanswered = (asked - self._arriving.keys()) & state.message_ins_store.keys()
            replies = state.get_message_res(unanswered, self.run.run_id)
        for reply in replies:
            self._arriving[reply.metadata.reply_to_message_id] = reply
        for name in asked & self._arriving.keys():
            if whole := self._complete(self._arriving[name]):
                self.state.delete_messages({name})
                with suppress(RecursionError):  # a device chose how deep the objects nest
                    self.state.object_store.delete(self._arriving.pop(name).metadata.message_id)
                yield whole

    def end_exchange(self, unanswered: set[str]) -> None:
        self.credit.clear()
        self.state.delete_messages(unanswered)
        self.state.delete_sessions_in_run(self.run.run_id)
        self.state.object_store.clear()
        self._arriving.clear()

    def _store_objects(self, message: Message) -> None:
        set_message_id(message, message.object_id)
        store, objects = self.state.object_store, get_all_nested_objects(message)
        for name in store.preregister(self.run.run_id, get_object_tree(message)):
            store.put(name, objects[name].deflate())
        size = sum(len(store.get(name) or b"") + _FRAMING for name in objects)
        node = message.metadata.dst_node_id
        self.credit[node] = Credit(self._allowance_of(node), _DOWNLOADS * size)

    def _allowance_of(self, node: int) -> float:
        return math.inf if node in self.hidden else self.allowance

    def _complete(self, reply: Message) -> Message | None:
        """Return a reply with its content, under the metadata that the SuperLink checked."""
        if not reply.has_content():
            return reply
        metadata, store = reply.metadata, self.state.object_store
        try:
            largest = self._allowance_of(metadata.src_node_id)
            content = read_content(store, metadata.message_id, largest)
            return None if content is None else make_message(metadata, content)
        except Exception:  # a device chose these bytes, and Flower's parsers raise anything
            logging.getLogger(__name__).warning("a device sent a reply that cannot be read")
            return make_message(reply.metadata, error=Error(ErrorCode.MESSAGE_UNAVAILABLE))


@contextmanager
def open_grid(state_factory: LinkStateFactory) -> Iterator[LinkGrid]:
    """Start a Flower run that has no app bundle, and keep it alive."""
    grid = LinkGrid(state_factory)
    state = grid.state
    run_id = state.create_run(
        None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
    )
    [run] = state.get_run_info(run_ids=[run_id])
    task_id = cast(int, run.primary_task_id)
    state.claim_task(task_id)
    state.activate_task(task_id)
    grid.set_run(run)
    act_as_server(run_id, task_id)
    heartbeat = HeartbeatSender(lambda: state.acknowledge_task_heartbeat(task_id))
    heartbeat.start()
    try:
        yield grid
    finally:
        heartbeat.stop()
