"""What stands between the network and Flower's SuperLink.

Flower reads a whole request before it asks who sent it, and keeps whatever a node uploads. Here a
request's sender is known from its headers, before any of its body is read.
"""

import asyncio
from base64 import b64decode
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fedauth.deployment.grid import Credit, LinkGrid
from fedauth.flower_internals.transport import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLEET_HTTP_SIGNATURE_HEADER,
    SYSTEM_TIME_TOLERANCE,
    TIMESTAMP_HEADER,
    TIMESTAMP_TOLERANCE,
    bytes_to_public_key,
    verify_signature,
)

UPLOAD_ROUTES = {"/v1/fleet/push-messages", "/v1/fleet/push-object"}
DOWNLOAD_ROUTE, POLL_ROUTE = "/v1/fleet/pull-object", "/v1/fleet/pull-messages"
DEVICE_ROUTES = UPLOAD_ROUTES | {
    DOWNLOAD_ROUTE,
    POLL_ROUTE,
    "/v1/fleet/activate-node",
    "/v1/fleet/deactivate-node",
    "/v1/fleet/send-node-heartbeat",
    "/v1/fleet/confirm-message-received",
}
LARGEST_UPLOAD = 6 * 2**20  # bytes; Flower sends arrays in chunks of 5 MiB
LARGEST_REQUEST = 2**12  # bytes, on any other route
LEAST_CHARGE = 2**8  # bytes for an upload, since even an empty one makes Flower keep something
MOST_REQUESTS = 8  # of one node at a time
SLOWEST_UPLOAD = 600  # seconds; a node that died in mid-request gets its place back
HOLD = 2  # seconds that a node's question for a message waits for one


class Guard:
    """Serves only the routes that a node needs, and limits what each can make the server hold."""

    def __init__(
        self, app: ASGIApp, node_of: Callable[[bytes], int | None], grid: LinkGrid
    ) -> None:
        self._app, self._node_of, self._grid = app, node_of, grid
        self._requests = Counter[int]()
        self._posted = defaultdict[int, asyncio.Event](asyncio.Event)
        self._loop: asyncio.AbstractEventLoop | None = None

    def wake(self, *nodes: int) -> None:
        """From any thread: stop holding these nodes' questions, or by default everyone's."""
        for node in nodes or [*self._posted]:
            if self._loop and not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._posted[node].set)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._loop = asyncio.get_running_loop()
        if refusal := await self._serve(Request(scope, receive), send):
            await Response(status_code=refusal)(scope, receive, send)

    async def _serve(self, request: Request, send: Send) -> HTTPStatus | None:
        route, headers = request.scope["path"], request.headers
        if route not in DEVICE_ROUTES:
            return HTTPStatus.NOT_FOUND
        size, is_upload = int(headers.get("content-length", 0)), route in UPLOAD_ROUTES
        largest = LARGEST_UPLOAD if is_upload else LARGEST_REQUEST
        if "transfer-encoding" in headers or size > largest:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        if (node := self._sender(headers)) is None:
            return HTTPStatus.UNAUTHORIZED
        if self._requests[node] >= MOST_REQUESTS:
            return HTTPStatus.TOO_MANY_REQUESTS
        credit = Credit(0, 0)
        if is_upload or route == DOWNLOAD_ROUTE:
            if not (found := self._grid.credit.get(node)):
                return HTTPStatus.GONE
            credit, charge = found, max(size, LEAST_CHARGE) * is_upload
            if charge > credit.upload or not (is_upload or credit.download > 0):
                return HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            credit.upload -= charge

        async def charging(message: Message) -> None:
            credit.download -= len(message.get("body", b"")) * (route == DOWNLOAD_ROUTE)
            await send(message)

        self._requests[node] += 1
        try:
            if route == POLL_ROUTE:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._posted[node].wait(), HOLD)
                self._posted[node].clear()
            return await self._pass_on(request, charging)
        finally:
            self._requests[node] -= 1

    async def _pass_on(self, request: Request, send: Send) -> HTTPStatus | None:
        try:
            body = await asyncio.wait_for(request.body(), SLOWEST_UPLOAD)
        except ClientDisconnect, TimeoutError:
            return HTTPStatus.REQUEST_TIMEOUT
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        await self._app(request.scope, receive, send)
        return None

    def _sender(self, headers: Headers) -> int | None:
        """Return the admitted node that has signed a recent time, as Flower's login has it."""
        with suppress(KeyError, TypeError, ValueError):
            key, time = b64decode(headers[FLEET_HTTP_PUBLIC_KEY_HEADER]), headers[TIMESTAMP_HEADER]
            node, signature = self._node_of(key), b64decode(headers[FLEET_HTTP_SIGNATURE_HEADER])
            age = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
            if (
                node is not None
                and -SYSTEM_TIME_TOLERANCE < age < TIMESTAMP_TOLERANCE + SYSTEM_TIME_TOLERANCE
                and verify_signature(bytes_to_public_key(key), time.encode("ascii"), signature)
            ):
                return node
        return None
