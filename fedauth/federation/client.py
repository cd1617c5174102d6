"""A device's side of the protocol, as a Flower mod."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import ClientAppCallable, Mod

from fedauth.errors import SignatureError
from fedauth.federation.messages import ROLL_CALL, attach_claim, only_arrays, round_of
from fedauth.federation.weights import unpack, weights_hash
from fedauth.identity import DeviceKey
from fedauth.ledger.records import Claim, Domain


@dataclass(frozen=True)
class Signer:
    """What a device needs to take part in a task."""

    key: DeviceKey
    domain: Domain
    published: Callable[[], tuple[int, bytes] | None]
    """Reads the open round and its parent model's hash from the chain."""
    available: Callable[[int], bool] = lambda _round: True
    """Whether the device is charged and on Wi-Fi in a round."""


def signing_mod(signer_of: Callable[[Context], Signer]) -> Mod:
    """Return a mod that trains only on the model that the chain names, and signs the result."""

    def mod(message: Message, context: Context, call_next: ClientAppCallable) -> Message:
        if message.metadata.message_type.partition(".")[0] != "train":
            return call_next(message, context)
        signer, number = signer_of(context), round_of(message.content)
        sent = only_arrays(message.content).items()
        parent_hash = _hash_of(*((name, a.dtype, a.shape, a.stype, a.data) for name, a in sent))
        if signer.published() != (number, parent_hash):
            raise SignatureError(
                f"round {number}: the chain has no such open round, or names another model"
            )
        reply = call_next(message, context)
        if reply.has_content():
            sign_reply(reply.content, signer.key, signer.domain, number, parent_hash)
        return reply

    return mod


@lru_cache(maxsize=1)
def _hash_of(*arrays: tuple[str, str, tuple[int, ...], str, bytes]) -> bytes:
    """The nodes of one process are all sent the same model, and need hash it only once."""
    return weights_hash(unpack(ArrayRecord({array[0]: Array(*array[1:]) for array in arrays})))


def sign_reply(
    content: RecordDict, key: DeviceKey, domain: Domain, number: int, parent_hash: bytes
) -> None:
    """Add a signed claim to the weights in `content`."""
    update_hash = weights_hash(unpack(only_arrays(content)))
    claim = Claim(number, key.identity, key.account, parent_hash, update_hash, int(time.time()))
    attach_claim(content, claim, domain, key)


def signing_app(signer_of: Callable[[Context], Signer]) -> ClientApp:
    """Return a `ClientApp` that answers the roll call and signs. Add its `train` function."""
    app = ClientApp(mods=[signing_mod(signer_of)])

    @app.query(ROLL_CALL)
    def answer(message: Message, context: Context) -> Message:
        signer = signer_of(context)
        available = signer.available(round_of(message.content))
        record = ConfigRecord({"identity": signer.key.identity, "available": available})
        return Message(RecordDict({ROLL_CALL: record}), reply_to=message)

    return app
