"""The SuperLink's server and state. They are slow to import, and only `serve` needs them."""

from flwr.common.constant import NOOP_ACCOUNT_NAME, NOOP_FLWR_AID
from flwr.proto.message_pb2 import ObjectTree
from flwr.server.superlink.linkstate import InMemoryLinkState, LinkStateFactory
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.object_store import NoObjectInStoreError, ObjectStore
from flwr.superlink.grid import InMemoryGrid
from flwr.superlink.main import create_app

__all__ = [
    "NOOP_ACCOUNT_NAME",
    "NOOP_FEDERATION_ID",
    "NOOP_FLWR_AID",
    "HeartbeatSender",
    "InMemoryGrid",
    "InMemoryLinkState",
    "LinkStateFactory",
    "NoObjectInStoreError",
    "ObjectStore",
    "ObjectTree",
    "TaskType",
    "create_app",
]
