"""A SuperNode that runs one `ClientApp`, the one that it is given.

It is Flower's Fleet client and node authentication, under a loop of its own. The stock loop
downloads the requester's app bundle and runs it; this one never asks for a bundle.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

import httpx
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.app import Context, Error, Message, RecordDict

from fedauth.deployment.address import Address
from fedauth.deployment.credentials import pinned
from fedauth.errors import InputError, NetworkError
from fedauth.flower_internals.core import ClientAppCallable, ErrorCode, set_message_id
from fedauth.flower_internals.transport import (
    HEARTBEAT_MIN_INTERVAL,
    ActivateNodeRequest,
    DeactivateNodeRequest,
    FleetHttpClient,
    Node,
    NodeAuthHttpInterceptor,
    ObjectPullError,
    ObjectPushError,
    PullMessagesRequest,
    PushMessagesRequest,
    SendNodeHeartbeatRequest,
    UnexpectedObjectContentError,
    get_all_nested_objects,
    get_object_tree,
    make_confirm_message_received_fn_protobuf,
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
    message_from_proto,
    message_to_proto,
    public_key_to_bytes,
    pull_and_inflate_object_from_tree,
    push_objects,
    remove_content_from_message,
)

TIMEOUT = 30  # seconds for one request, and for a message's content to become available
BEAT = HEARTBEAT_MIN_INTERVAL / 2  # seconds; the SuperLink gives a node up after four of them
_TOO_LATE = "answered too late: the requester has moved on"


class FleetClient(FleetHttpClient):
    """Signs its requests with a node's key, and talks to nobody but the certificate's holder."""

    def __init__(self, address: Address, certificate: str, key: EllipticCurvePrivateKey) -> None:
        signing = NodeAuthHttpInterceptor(key, key.public_key())
        super().__init__(
            f"https://{address}",
            interceptors=[signing],
            verify=pinned(certificate),
            timeout=TIMEOUT,
        )
        self._client.follow_redirects = False
        self.address, self.public_key = address, public_key_to_bytes(key.public_key())


class SuperNode:
    """One device's connection. It connects when first used, and again if the SuperLink restarts."""

    def __init__(self, client: FleetClient, app: ClientAppCallable) -> None:
        self._client, self._app = client, app
        self._node: Node | None = None

    def answer(self) -> bool:
        """Answer the next message, and return whether there was one."""
        with self._explaining():
            node = self._node = self._node or self._activate()
            if message := self._receive(node):
                self._send(node, self._reply_to(message))
            return message is not None

    def send_heartbeat(self) -> None:
        if node := self._node:
            beat = SendNodeHeartbeatRequest(node=node, heartbeat_interval=HEARTBEAT_MIN_INTERVAL)
            with suppress(httpx.HTTPError):  # `answer` will say what is wrong
                self._client.SendNodeHeartbeat(beat)

    def leave(self) -> None:
        if node := self._node:
            with suppress(httpx.HTTPError):  # the SuperLink may have gone first
                self._client.DeactivateNode(DeactivateNodeRequest(node_id=node.node_id))

    def _activate(self) -> Node:
        request = ActivateNodeRequest(
            public_key=self._client.public_key, heartbeat_interval=HEARTBEAT_MIN_INTERVAL
        )
        node = Node(node_id=self._client.ActivateNode(request).node_id)
        logging.getLogger(__name__).info("connected to %s", self._client.address)
        return node

    def _receive(self, node: Node) -> Message | None:
        client = self._client
        pulled = client.PullMessages(PullMessagesRequest(node=node))
        if not pulled.messages_list:
            return None
        message = message_from_proto(pulled.messages_list[0])
        run_id = message.metadata.run_id
        message.content = pull_and_inflate_object_from_tree(
            pulled.message_object_trees[0],
            make_pull_object_fn_protobuf(client.PullObject, node, run_id),
            make_confirm_message_received_fn_protobuf(client.ConfirmMessageReceived, node, run_id),
            return_type=Message,
            max_time=TIMEOUT,
        ).content
        return message

    def _reply_to(self, message: Message) -> Message:
        metadata = message.metadata
        context = Context(metadata.run_id, metadata.dst_node_id, {}, RecordDict(), {})
        try:
            return self._app(message, context)
        except Exception as error:
            # The reason stays here: it could name a file, or quote the owner's data.
            logging.getLogger(__name__).warning("declined a message: %s", error)
            return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION), reply_to=message)

    def _send(self, node: Node, reply: Message) -> None:
        set_message_id(reply, reply.object_id)
        pushed = self._client.PushMessages(
            PushMessagesRequest(
                node=node,
                messages_list=[message_to_proto(remove_content_from_message(reply))],
                message_object_trees=[get_object_tree(reply)],
            )
        )
        push = make_push_object_fn_protobuf(
            self._client.PushObject, node, reply.metadata.run_id, pushed.session_id
        )
        if not (missing := set(pushed.objects_to_push)):  # Flower refuses by asking for nothing
            logging.getLogger(__name__).warning(_TOO_LATE)
        push_objects(get_all_nested_objects(reply), push, object_ids_to_push=missing)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        address = self._client.address
        try:
            yield
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if self._node and status == httpx.codes.UNAUTHORIZED:
                self._node = None
                raise NetworkError(f"{address} has restarted, or retired this key") from None
            if status == httpx.codes.GONE:
                raise NetworkError(_TOO_LATE) from None
            if status == httpx.codes.REQUEST_ENTITY_TOO_LARGE:
                raise NetworkError(f"the reply is larger than {address} allows") from None
            if self._node:
                raise NetworkError(f"{address} answered with HTTP status {status}") from None
            raise NetworkError(
                f"{address} does not admit this key: it has yet to see the enrolment, the key was "
                "connected less than 20 s ago, or this machine's clock is wrong"
            ) from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise InputError(
                    f"{address} does not hold the invitation's certificate; check --server"
                ) from None
            raise NetworkError(f"{address} does not answer") from None
        except ObjectPullError, ObjectPushError:
            raise NetworkError(f"{address} dropped a message before it had arrived") from None
        except LookupError, TypeError, ValueError, UnexpectedObjectContentError:
            raise NetworkError(f"{address} sent a message that cannot be read") from None


@contextmanager
def open_supernode(client: FleetClient, app: ClientAppCallable) -> Iterator[SuperNode]:
    """Yield a node that tells its SuperLink that it is alive, even while it trains."""
    node, done = SuperNode(client, app), Event()

    def beat() -> None:
        while not done.wait(BEAT):
            node.send_heartbeat()

    thread = Thread(target=beat, daemon=True)
    with client:
        thread.start()
        try:
            yield node
        finally:
            done.set()
            thread.join(TIMEOUT)
            node.leave()
