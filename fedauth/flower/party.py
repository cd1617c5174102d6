"""A real device or trustee on a stock SuperNode, which starts a new process for every message."""

import logging
from pathlib import Path
from typing import Any, Self

from flwr.app import Context, Error, Message
from flwr.common import log
from pydantic import model_validator

from fedauth.deployment.credentials import node_key
from fedauth.deployment.invitation import Invitation, Notice
from fedauth.deployment.stock import LOGIN, log_in
from fedauth.errors import InputError
from fedauth.federation.messages import ROLL_CALL
from fedauth.flower.run_config import (
    PASSWORD_VARIABLE,
    RPC_VARIABLE,
    FlowerSettings,
    RunConfig,
    secret,
)
from fedauth.flower_internals.core import ErrorCode
from fedauth.identity import DeviceKey, Wallet
from fedauth.identity.files import read_key
from fedauth.ledger.remote import RemoteChain


class NodeConfig(FlowerSettings):
    """What a node's owner gives in `--node-config`. It stays on her machine."""

    key: Path
    invitation: Path = Path("invitation")
    data: Path | None = None
    reading: dict[str, Any] = {}  # noqa: RUF012
    accept_open: bool = False
    journal: Path | None = None
    rule: str | None = None

    @model_validator(mode="after")
    def _has_one_role(self) -> Self:
        if bool(self.data) == bool(self.journal):
            raise ValueError("--node-config needs either a device's data or a trustee's journal")
        return self


def answer(config: RunConfig, message: Message, context: Context) -> Message:
    """Answer as `fedauth join` or `fedauth trustee` would, after all of their checks."""
    try:
        own = NodeConfig.parse(context.node_config)
        with RemoteChain(secret(RPC_VARIABLE), patience=config.patience) as chain:
            if own.journal:
                return _as_trustee(own, own.journal, chain, message, context)
            assert own.data
            return _as_device(own, own.data, config.own_task(), chain, message, context)
    except Exception as error:
        # The reason stays here: it could name a file, or quote the owner's data.
        log(logging.WARNING, "declined a message: %s", error)
        return Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION), reply_to=message)


def _as_device(
    own: NodeConfig,
    data: Path,
    task: str | None,
    chain: RemoteChain,
    message: Message,
    context: Context,
) -> Message:
    from fedauth.deployment.device import OPEN_UPDATES, Participant
    from fedauth.threads import one_thread

    kind, invited = message.metadata.message_type, Invitation.read(own.invitation, task)
    key = read_key(own.key, DeviceKey, secret(PASSWORD_VARIABLE))
    held = None
    if kind != f"query.{ROLL_CALL}":  # at its login too, so that a fault in them shows at once
        held = invited.agreement.load_task().load_local_data(invited.trainer, data, own.reading)
    device = Participant(key, held, invited, invited.location.open(chain))
    device.check()
    device.require_bond()
    if not (device.ledger.terms.trustees or own.accept_open):
        raise InputError(f"{OPEN_UPDATES}; add accept-open=true if you agree to that")
    if kind == f"query.{LOGIN}":
        return log_in(message, node_key(key, device.ledger.domain), device.ledger.domain)
    with one_thread():
        return device.app(message, context)


def _as_trustee(
    own: NodeConfig, journal: Path, chain: RemoteChain, message: Message, context: Context
) -> Message:
    from fedauth.deployment.trustee import Trusteeship
    from fedauth.federation.sealing.keys import TrusteeKey

    wallet = read_key(own.key, Wallet, secret(PASSWORD_VARIABLE))
    notice = Notice.read(own.invitation)
    role = Trusteeship(TrusteeKey(wallet), notice, notice.location.open(chain), own.rule)
    with role.open_app(journal, lambda error: log(logging.WARNING, "%s", error)) as app:
        if message.metadata.message_type == f"query.{LOGIN}":
            return log_in(message, node_key(wallet, role.ledger.domain), role.ledger.domain)
        return app(message, context)
