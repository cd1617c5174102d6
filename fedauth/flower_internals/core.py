"""What any grid or mod needs. It loads nothing that `flwr.serverapp` does not."""

from flwr.app import Message
from flwr.clientapp.typing import ClientAppCallable, Mod
from flwr.common.constant import SUPERLINK_NODE_ID, ErrorCode
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity

__all__ = [
    "SUPERLINK_NODE_ID",
    "ClientAppCallable",
    "ErrorCode",
    "Mod",
    "Run",
    "act_as_server",
    "set_message_id",
]


def act_as_server(run_id: int, task_id: int) -> None:
    """Make this process the sender of the messages that it creates, as a `ServerApp`'s is."""
    TaskIdentity.run_id, TaskIdentity.task_id = run_id, task_id
    TaskIdentity.node_id = SUPERLINK_NODE_ID


def set_message_id(message: Message, name: str) -> None:
    """Give a message the id that its reply will name, as Flower's own grids do."""
    vars(message.metadata)["_message_id"] = name
