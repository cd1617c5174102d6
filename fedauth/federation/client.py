"""A device's side of the protocol, as a Flower mod."""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp

from fedauth.arrays import Floats
from fedauth.errors import SignatureError
from fedauth.federation.measuring import NO_CODE
from fedauth.federation.messages import (
    ARRAYS,
    CODE,
    CONFIG,
    ROLL_CALL,
    UPDATE,
    attach_claim,
    attach_envelope,
    only_arrays,
    roll_call_digest,
    round_of,
)
from fedauth.federation.sealing.encoding import Asked, Encoding
from fedauth.federation.sealing.envelope import context_of, seal
from fedauth.federation.weights import pack, unpack, weights_hash
from fedauth.flower_internals.core import ClientAppCallable, Mod
from fedauth.identity import DeviceKey, sign
from fedauth.ledger.records import Claim, Domain
from fedauth.ledger.terms import Trustee
from fedauth.storage import Arrays


@dataclass(frozen=True)
class Signer:
    """What a device needs to take part in a task."""

    key: DeviceKey
    domain: Domain
    published: Callable[[], tuple[int, bytes] | None]
    """Reads the open round and its parent model's hash from the chain."""
    available: Callable[[int], bool] = lambda _round: True
    """Whether the device is charged and on Wi-Fi in a round."""
    trustees: Sequence[Trustee] = ()
    """As the contract's terms name them. With any, the device sends nothing but shares."""
    code: Floats = field(default_factory=lambda: NO_CODE)
    entropy: Callable[[int], bytes] = lambda _round: secrets.token_bytes(32)
    """Returns the secret behind a round's shares. Only a simulation may make that foreseeable."""


@dataclass(frozen=True)
class Request:
    """What a round asks of a device's reply."""

    number: int
    parent_hash: bytes
    encoding: Encoding | None

    @classmethod
    def of(cls, content: RecordDict) -> Request:
        sent = ((n, a.dtype, a.shape, a.stype, a.data) for n, a in only_arrays(content).items())
        asked = Encoding.asked_in(content.config_records[CONFIG])
        return cls(round_of(content), *_read(asked, *sent))

    def reply(self, local_model: Arrays, signer: Signer, *, clip: bool = True) -> RecordDict:
        """Return a local model in the form that the round asks for, under a signed claim."""
        key, content = signer.key, RecordDict()
        if not self.encoding:
            arrays = {**local_model, CODE: signer.code} if len(signer.code) else local_model
        else:
            arrays = {UPDATE: self.encoding.encode(local_model, signer.code, clip=clip)}
        if not signer.trustees:
            update_hash = weights_hash(arrays)
        elif not self.encoding:
            raise SignatureError("the task's updates are sealed, but it asked for a whole one")
        else:
            frame, keys = self.encoding.frame(len(signer.code)), [t.key for t in signer.trustees]
            context = context_of(signer.domain, self.number, key.identity, frame)
            arrays, envelope = seal(arrays[UPDATE], signer.entropy(self.number), keys, context)
            attach_envelope(content, envelope.signed(key))
            update_hash = envelope.update_hash
        content[ARRAYS] = pack(arrays)
        claim = Claim(
            self.number, key.identity, key.account, self.parent_hash, update_hash, int(time.time())
        )
        attach_claim(content, claim, signer.domain, key)
        return content


def signing_mod(signer_of: Callable[[Context], Signer]) -> Mod:
    """Return a mod that trains only on the model that the chain names, and signs the result.

    Nothing else that the train function returns leaves the device.
    """

    def mod(message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        if message.metadata.message_type.partition(".")[0] != "train":
            return call_next(message, context)
        signer, request = signer_of(context), Request.of(message.content)
        if signer.published() != (request.number, request.parent_hash):
            raise SignatureError(
                f"round {request.number}: the chain has no such open round, or names another model"
            )
        reply = call_next(message, context)
        if reply.has_content():
            reply.content = request.reply(unpack(only_arrays(reply.content), copy=False), signer)
        return reply

    return mod


@lru_cache(maxsize=1)
def _read(
    asked: Asked | None, *arrays: tuple[str, str, tuple[int, ...], str, bytes]
) -> tuple[bytes, Encoding | None]:
    """The nodes of one process are all sent the same model, and need hash it only once."""
    model = unpack(ArrayRecord({array[0]: Array(*array[1:]) for array in arrays}))
    return weights_hash(model), Encoding.of(model, asked) if asked else None


def signing_app(signer_of: Callable[[Context], Signer]) -> ClientApp:
    """Return a `ClientApp` that answers the roll call and signs. Add its `train` function."""
    app = ClientApp(mods=[signing_mod(signer_of)])

    @app.query(ROLL_CALL)
    def answer(message: Message, context: Context) -> Message:
        signer, number = signer_of(context), round_of(message.content)
        record = ConfigRecord({"identity": signer.key.identity})
        if signer.available(number):
            digest = roll_call_digest(signer.domain, number, message.metadata.dst_node_id)
            record["available"] = sign(digest, signer.key)
        return Message(RecordDict({ROLL_CALL: record}), reply_to=message)

    return app
