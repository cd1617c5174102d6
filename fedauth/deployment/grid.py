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
from fedauth.flower_internals.core import (
    SUPERLINK_NODE_ID,
    ErrorCode,
    act_as_server,
    set_message_id,
)
from fedauth.flower_internals.superlink import (
    NOOP_FEDERATION_ID,
    NOOP_FLWR_AID,
    HeartbeatSender,
    InMemoryGrid,
    InMemoryLinkState,
    LinkStateFactory,
    NoObjectInStoreError,
    ObjectTree,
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
        self._trees: dict[str, ObjectTree] = {}
        """Of the messages that this grid has sent."""
        vars(self.state.object_store)["get_object_tree"] = self._tree_of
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

    def connected(self) -> set[int]:
        return {*super().get_node_ids()}

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        """Messages share objects, so all are stored before any node can have its own deleted."""
        messages = list(messages)
        with no_object_id_recompute():
            for message in messages:
                self._store_objects(message)
            for message in messages:
                if not all(self.state.store_messages([remove_content_from_message(message)])):
                    raise NetworkError("the SuperLink's run has lapsed; carry on with --resume")
                self.posted(message.metadata.dst_node_id)
        return [message.metadata.message_id for message in messages]

    def pull_messages(  # type: ignore[override]
        self, reply_to_message_ids: Iterable[str]
    ) -> Iterator[Message]:
        """Yield the replies that have arrived in full. Each leaves the store as it is read."""
        replies: list[Message] = []
        with suppress(RecursionError):  # a device chose how deep the objects nest
            replies = self.state.get_messages(
                dst_node_id=SUPERLINK_NODE_ID, reply_to_message_ids={*reply_to_message_ids}
            )
        # A node has one message to answer, so only its first reply is worth reading.
        for reply in {each.metadata.src_node_id: each for each in reversed(replies)}.values():
            if whole := self._complete(reply):
                with suppress(RecursionError):
                    self.state.acknowledge_messages([reply.metadata.message_id])
                yield whole

    def end_exchange(self) -> None:
        """Flower would remember every message for good, so that it can be answered at any time."""
        self.credit.clear()
        self._trees.clear()
        state = cast(InMemoryLinkState, self.state)
        state.delete_sessions_in_run(self.run.run_id)
        with state.lock_message_store:
            state.message_store.clear()
            state.pending_message_ids_by_dst.clear()
        state.object_store.clear()

    def _store_objects(self, message: Message) -> None:
        set_message_id(message, message.object_id)
        store, objects = self.state.object_store, get_all_nested_objects(message)
        tree = self._trees[message.object_id] = get_object_tree(message)
        for name in store.preregister(self.run.run_id, tree):
            store.put(name, objects[name].deflate())
        size = sum(len(store.get(name) or b"") + _FRAMING for name in objects)
        node = message.metadata.dst_node_id
        self.credit[node] = Credit(self._allowance_of(node), _DOWNLOADS * size)

    def _tree_of(self, name: str) -> ObjectTree:
        """Flower asks before it delivers a message, and drops one that has no tree.

        It would deliver a node's message too, even to itself, and unfold a tree of any size for it.
        """
        if not (tree := self._trees.get(name)):
            raise NoObjectInStoreError("a node's message to a node was dropped")
        return tree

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
            return make_message(reply.metadata, error=Error(ErrorCode.UNKNOWN))


@contextmanager
def open_grid(state_factory: LinkStateFactory) -> Iterator[LinkGrid]:
    """Start a Flower run that has no app bundle, and keep it alive."""
    grid = LinkGrid(state_factory)
    state = grid.state
    run_id = state.create_run(
        None, None, None, {}, NOOP_FEDERATION_ID, None, NOOP_FLWR_AID, TaskType.SERVER_APP
    )
    [run] = state.get_run(run_ids=[run_id])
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
