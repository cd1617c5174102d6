"""A trustee's methods across the network, as Flower messages."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, cast

import numpy as np
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid
from pydantic import ConfigDict, TypeAdapter, validate_call

from fedauth.errors import FedauthError, NotReadyError, RefusedError
from fedauth.federation.intake import Submission
from fedauth.federation.messages import ARRAYS
from fedauth.federation.ruling import Ruling
from fedauth.federation.sealing.encoding import Frame
from fedauth.federation.sealing.grading import Grading
from fedauth.federation.sealing.measurer import Sent
from fedauth.federation.sealing.trustee import Trustee
from fedauth.federation.weights import pack, unpack
from fedauth.sharing.circuit import Circuit, Table
from fedauth.sharing.ring import Ring

TRUSTEE = "trustee"  # the action of a query message, and its record
_METHODS = "begin", "measure", "open", "rule", "release"
_LONGEST_REASON = 500  # characters
_CHUNK = 2**25  # bytes of shares in a message

Call = Sequence[Any]
"""A method's name, and then its arguments."""
Listener = Callable[[str, Sequence[Any], FedauthError | None], None]
"""Hears of each call: its method, its arguments, and why it failed if it did."""


@dataclass(frozen=True)
class RemoteTrustee:
    """The requester's handle on a trustee that has dialled in."""

    name: str
    grid: Grid
    node: Callable[[], int | None]
    """Returns its node, if it is connected."""
    deadline: float

    def begin(
        self, number: int, frame: Frame, circuit: Circuit, submissions: Sequence[Submission]
    ) -> None:
        self._call("begin", number, frame, circuit, submissions)

    def measure(self, shares: Sequence[Sent]) -> None:
        """They are read and sent a few at a time."""
        chunk: list[Ring | None] = []
        for count, share in enumerate(shares, 1):
            chunk.append(share() if callable(share) else share)
            if count == len(shares) or sum(s.nbytes for s in chunk if s is not None) >= _CHUNK:
                self._call("measure", chunk)
                chunk = []

    def open(self, handed: Table) -> Table:
        return cast(Table, self._call("open", handed))

    def rule(self, gradings: Sequence[Grading]) -> Ruling:
        return TypeAdapter(Ruling).validate_python(self._call("rule", gradings))

    def release(self, number: int) -> Ring:
        return cast(Ring, self._call("release", number))

    def _call(self, *call: Any) -> Any:
        return self._send([call])

    def _send(self, calls: Sequence[Call]) -> Any:
        """Have the trustee make some calls, and return the result of the last."""
        if (node := self.node()) is None:
            raise NotReadyError(f"the trustee {self.name} is not connected")
        message = Message(_written(calls), node, f"query.{TRUSTEE}")
        replies = [*self.grid.send_and_receive([message], timeout=self.deadline)]
        if not replies or replies[0].has_error():
            raise NotReadyError(f"the trustee {self.name} did not answer")
        match _read(replies[0].content):
            case {"result": result}:
                return result
            case {"refused": str(reason), "again": again}:
                shown = "".join(c if c.isprintable() else " " for c in reason[:_LONGEST_REASON])
                raise (NotReadyError if again else RefusedError)(
                    f"the trustee {self.name}: {shown}"
                )
        raise RefusedError(f"the trustee {self.name} has another version of fedauth")


@dataclass(frozen=True)
class ReplayingTrustee(RemoteTrustee):
    """For a trustee that remembers nothing but its journal from one message to the next.

    A call that needs an answer goes with all of the round's earlier ones. To the trustee that is
    a round begun again, as after a crash, so it gives the same answers and stores no share.
    """

    _round: list[Call] = field(default_factory=list, init=False)

    def _call(self, *call: Any) -> Any:
        if call[0] in ("begin", "release"):
            self._round.clear()
        self._round.append(call)
        return None if call[0] in ("begin", "measure") else self._send(self._round)


def trustee_app(trustee: Trustee, tell: Listener) -> ClientApp:
    """Return the app that answers for a trustee."""
    app, config = ClientApp(), ConfigDict(arbitrary_types_allowed=True)
    methods = {name: validate_call(config=config)(getattr(trustee, name)) for name in _METHODS}

    @app.query(TRUSTEE)
    def answer(message: Message, context: Context) -> Message:
        try:
            for name, *arguments in _read(message.content):
                reply = {"result": methods[name](*arguments)}
                tell(name, arguments, None)
        except FedauthError as error:
            refused = isinstance(error, RefusedError)  # any other reason could name a file
            reason = str(error) if refused else "it cannot read its chain, or keep its journal"
            reply = {"refused": reason, "again": isinstance(error, NotReadyError) or not refused}
            tell(name, arguments, error)
        return Message(_written(reply), reply_to=message)

    return app


def _written(value: Any) -> RecordDict:
    """JSON, with its arrays taken out and joined: Flower makes two requests for each array."""
    joined = bytearray()

    def plain(found: Any) -> Any:
        if isinstance(found, np.ndarray):
            place = {"$array": len(joined), "type": found.dtype.str, "shape": found.shape}
            joined.extend(found.tobytes())
            return place
        if is_dataclass(found):
            return {part.name: getattr(found, part.name) for part in fields(found)}
        return {"$bytes": bytes.hex(found)}

    content = RecordDict({TRUSTEE: ConfigRecord({"json": json.dumps(value, default=plain)})})
    if joined:
        content[ARRAYS] = pack({ARRAYS: np.frombuffer(joined, np.uint8)})
    return content


def _read(content: RecordDict) -> Any:
    joined = unpack(content.array_records[ARRAYS])[ARRAYS].data if ARRAYS in content else b""

    def restored(found: dict[str, Any]) -> Any:
        if "$array" in found:
            kind, shape = np.dtype(found["type"]), found["shape"]
            values = np.frombuffer(joined, kind, math.prod(shape), found["$array"])
            return values.astype(kind.newbyteorder("=")).reshape(shape)
        return bytes.fromhex(found["$bytes"]) if "$bytes" in found else found

    return json.loads(str(content.config_records[TRUSTEE]["json"]), object_hook=restored)
