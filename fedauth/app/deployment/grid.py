"""The `Grid` of a SuperLink in this process.

Flower's own waits minutes for a reply whose sender died while uploading it, and raises on one that
it cannot parse. Here either device is simply absent, and the deadline holds.
"""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import cast

from flwr.app import Error, Message
from flwr.app.message import make_message, remove_content_from_message
from flwr.common.constant import NOOP_FLWR_AID, SUPERLINK_NODE_ID, ErrorCode
from flwr.server.superlink.linkstate import LinkStateFactory
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import InMemoryGrid

from fedauth.errors import NetworkError


class LinkGrid(InMemoryGrid):
    """Passes messages through the SuperLink's object store, where remote nodes look for them."""

    def __init__(self, state_factory: LinkStateFactory) -> None:
        super().__init__(state_factory)
        self._arriving: dict[str, Message] = {}
        """Replies without their content, by the id of the message that each answers."""

    def push_messages(self, messages: Iterable[Message]) -> list[str]:
        with no_object_id_recompute():
            return [self._push(message) for message in messages]

    def pull_messages(self, message_ids: Iterable[str]) -> list[Message]:
        """Return the replies that have arrived in full."""
        asked = set(message_ids)
        for reply in self.state.get_message_res(asked - self._arriving.keys(), self.run.run_id):
            self._arriving[reply.metadata.reply_to_message_id] = reply
        return list(filter(None, map(self._complete, asked & self._arriving.keys())))

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        sent = self.push_messages(messages)
        waiting, replies = set(sent), []
        end = time.monotonic() + (float("inf") if timeout is None else timeout)
        while waiting and time.monotonic() < end:
            time.sleep(self.pull_interval)
            replies += self.pull_messages(waiting)
            waiting -= {reply.metadata.reply_to_message_id for reply in replies}
        self.state.delete_messages(set(sent))
        for reply in [*replies, *self._arriving.values()]:
            self.state.object_store.delete(reply.metadata.message_id)
        for name in sent:
            self.state.object_store.delete(name)
        self._arriving.clear()
        return replies

    def _push(self, message: Message) -> str:
        run_id = self.run.run_id
        message.metadata.__dict__["_message_id"] = message.object_id
        session, objects = self.state.start_session(run_id), get_all_nested_objects(message)
        stored, missing = self.state.store_message_and_object_tree(
            remove_content_from_message(message), get_object_tree(message), session
        )
        if not stored:
            raise NetworkError("the SuperLink's run has lapsed; carry on with --resume")
        for name in missing:
            self.state.store_object(run_id, session, name, objects[name].deflate())
        return message.object_id

    def _complete(self, name: str) -> Message | None:
        """Fill in a reply's content. Its metadata stays the one that the SuperLink checked."""
        reply, store = self._arriving[name], self.state.object_store
        if reply.has_content():
            try:
                tree = store.get_object_tree(reply.metadata.message_id)
                parts = {
                    part.object_id: store.get(part.object_id) or b""
                    for part in iterate_object_tree(tree)
                }
                if not all(parts.values()):
                    return None
                whole = inflate_object_from_contents(tree.object_id, parts)
                reply.content = cast(Message, whole).content
            except Exception:  # a device chose these bytes, and Flower's parsers raise anything
                logging.getLogger(__name__).warning("a device sent a reply that cannot be read")
                reply = make_message(reply.metadata, error=Error(ErrorCode.MESSAGE_UNAVAILABLE))
        del self._arriving[name]
        return reply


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
    TaskIdentity.run_id, TaskIdentity.task_id = run_id, task_id
    TaskIdentity.node_id = SUPERLINK_NODE_ID
    heartbeat = HeartbeatSender(lambda: state.acknowledge_task_heartbeat(task_id))
    heartbeat.start()
    try:
        yield grid
    finally:
        heartbeat.stop()
