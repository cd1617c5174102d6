import socket
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import pairwise
from unittest.mock import Mock

import httpx
import numpy as np
import pytest
from coincurve import PublicKey
from flwr.app import ArrayRecord, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.constant import SUPERLINK_NODE_ID, TIMESTAMP_HEADER
from flwr.proto.message_pb2 import ObjectTree, PullObjectRequest, PushObjectResponse
from flwr.proto.node_pb2 import Node
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER, FLEET_HTTP_SIGNATURE_HEADER
from flwr.supercore.inflatable.inflatable_object import get_object_tree
from flwr.supercore.primitives.asymmetric import public_key_to_bytes, sign_message
from flwr.supercore.protobuf.translation import PROTOBUF_REQUEST_TYPES

from fedauth.deployment import guard
from fedauth.deployment.address import Address
from fedauth.deployment.credentials import ServerCredentials, login_key, node_key, pinned
from fedauth.deployment.guard import DEVICE_ROUTES, LARGEST_REQUEST, LARGEST_UPLOAD
from fedauth.deployment.link import open_superlink
from fedauth.deployment.node import FleetClient, open_supernode
from fedauth.errors import InputError, NetworkError
from fedauth.federation.weights import pack
from fedauth.ledger.records import Domain
from tests.deployment.task import REQUESTER, key_of

TASK, OTHER_TASK = (Domain(31337, "0x" + digits * 20) for digits in ("11", "22"))
CREDENTIALS = ServerCredentials(REQUESTER, TASK)
CERTIFICATE = CREDENTIALS.certificate()
ADA, BEN = node_key(key_of("ada"), TASK), node_key(key_of("ben"), TASK)
ANY_PORT = Address("127.0.0.1", 0)
ALLOWANCE = 100_000  # bytes
APP = ClientApp()


@APP.train()
def double(message, context):
    [array] = message.content["arrays"].to_numpy_ndarrays()
    if not array.any():
        raise ValueError("/home/ada/walk.csv")
    return Message(RecordDict({"arrays": ArrayRecord([2 * array])}), reply_to=message)


@pytest.fixture(scope="module")
def superlink():
    with open_superlink(ANY_PORT, CREDENTIALS.context()) as link:
        yield link


@pytest.fixture
def link(superlink, monkeypatch):
    monkeypatch.setattr(guard, "HOLD", 0.01)
    superlink.admit([ADA.public_key()])
    superlink.grid.allowance = ALLOWANCE
    return superlink


@contextmanager
def connected(link, key=ADA, certificate=CERTIFICATE):
    with open_supernode(FleetClient(link.address, certificate, key), APP) as node:
        assert not node.answer()
        yield node


def to_every_node(link, values, ttl=None):
    content = RecordDict({"arrays": ArrayRecord([np.array(values)])})
    return [Message(content, node, "train", ttl=ttl) for node in link.grid.get_node_ids()]


def exchange(link, node, values, timeout=30):
    """Send the one connected node an array, and return the replies."""
    replies = link.grid.send_and_receive(to_every_node(link, values), timeout=timeout)
    assert node.answer()
    return list(replies)


def reply_with(message, arrays):
    return Message(RecordDict({"arrays": pack(arrays)}), reply_to=message)


def login(key):
    """Return the headers that Flower's client sends."""
    now = datetime.now(UTC).isoformat()
    return {
        "content-type": "application/protobuf",
        FLEET_HTTP_PUBLIC_KEY_HEADER: b64encode(public_key_to_bytes(key.public_key())).decode(),
        FLEET_HTTP_SIGNATURE_HEADER: b64encode(sign_message(key, now.encode())).decode(),
        TIMESTAMP_HEADER: now,
    }


def post(link, route, headers, body=b""):
    url = f"https://{link.address}/v1/fleet/{route}"
    return httpx.post(url, headers=headers, content=body, verify=pinned(CERTIFICATE))


def dial(stack, link):
    connection = socket.create_connection(link.address, timeout=30)
    return stack.enter_context(pinned(CERTIFICATE).wrap_socket(connection))


def unfinished(stack, link, headers, size):
    """Announce an upload, and return the connection without sending it."""
    headers = {"host": "link", "content-length": size, **headers}
    lines = ["POST /v1/fleet/push-object HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items())]
    (connection := dial(stack, link)).sendall("\r\n".join([*lines, "", ""]).encode())
    return connection


def test_a_message_goes_to_a_node_and_back_and_leaves_nothing_behind(link):
    with connected(link) as node:
        [reply] = exchange(link, node, [1.0, 2.5])
        assert [reply.metadata.src_node_id] == list(link.grid.get_node_ids())
    assert reply.content["arrays"].to_numpy_ndarrays()[0].tolist() == [2, 5]
    assert (len(link.grid.state.object_store), len(link.grid.get_node_ids())) == (0, 0)
    assert not link.grid.state.message_store


def test_each_reply_is_passed_on_and_forgotten_before_the_next_arrives(link):
    link.admit([ADA.public_key(), BEN.public_key()])
    with connected(link) as ada, connected(link, BEN) as ben:
        replies = link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=30)
        assert ada.answer()
        first = next(replies)
        assert link.grid.state.object_store.get(first.metadata.message_id) is None
        assert not link.grid.state.get_messages(dst_node_id=SUPERLINK_NODE_ID)
        assert ben.answer()
        [second] = replies
    link.admit([ADA.public_key()])
    assert first.content["arrays"].to_numpy_ndarrays()[0].tolist() == [2]
    assert first.metadata.src_node_id != second.metadata.src_node_id


def test_a_reply_that_came_in_time_counts_however_late_it_is_read(link):
    with connected(link) as node:
        replies = link.grid.send_and_receive(to_every_node(link, [1.0], ttl=0.3), timeout=0.3)
        assert node.answer()
        time.sleep(0.3)
        assert [reply.has_content() for reply in replies] == [True]


def test_a_device_that_misses_the_deadline_is_told(link, monkeypatch):
    def slowly(app, message, context):
        assert not list(replies)
        return double(message, context)

    monkeypatch.setattr(ClientApp, "__call__", slowly)
    with connected(link) as node:
        replies = link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=0)
        with pytest.raises(NetworkError, match="answered too late"):
            node.answer()
    assert len(link.grid.state.object_store) == 0


def test_the_requester_never_learns_why_a_device_failed(link, caplog):
    with connected(link) as node:
        [reply] = exchange(link, node, [0.0])
    assert reply.has_error()
    assert not reply.error.reason
    assert "/home/ada/walk.csv" in caplog.text


def test_a_reply_whose_upload_breaks_off_is_absent_at_the_deadline(link, monkeypatch):
    monkeypatch.setattr(FleetClient, "PushObject", lambda *_: PushObjectResponse(stored=True))
    with connected(link) as node:
        assert exchange(link, node, [1.0], timeout=0.5) == []
    assert len(link.grid.state.object_store) == 0


def test_an_unreadable_reply_is_an_error_not_a_crash(link, monkeypatch):
    monkeypatch.setattr(
        "fedauth.deployment.replies.inflate_object_from_contents", Mock(side_effect=KeyError)
    )
    with connected(link) as node:
        [reply] = exchange(link, node, [1.0])
    assert reply.has_error()


def test_a_device_cannot_reach_the_control_api_or_fetch_a_bundle(link):
    others = {(verb, path) for verb, path in PROTOBUF_REQUEST_TYPES if path not in DEVICE_ROUTES}
    assert {"/v1/control/start-run", "/v1/fleet/get-fab"} < {path for _, path in others}
    url = f"https://{link.address}"
    with httpx.Client(base_url=url, verify=pinned(CERTIFICATE)) as client:
        assert {client.request(verb, path).status_code for verb, path in others} == {404}

        assert {client.request(v, path, headers=login(ADA)).status_code for v, path in others} == {
            404
        }


def test_unsigned_and_oversized_requests_are_refused(link):
    url = f"https://{link.address}/v1/fleet/pull-messages"
    headers = {"content-type": "application/protobuf"}
    with httpx.Client(headers=headers, verify=pinned(CERTIFICATE)) as client:
        assert client.post(url).status_code == 401
        assert client.post(url, content=iter([b"endless"])).status_code == 413
        assert client.post(url, content=bytes(LARGEST_REQUEST + 1)).status_code == 413


def test_a_login_for_one_task_is_refused_at_another(link):
    link.admit([login_key(PublicKey.from_secret(key_of("ada").secret).format(), TASK)])
    with connected(link, node_key(key_of("ada"), TASK)):
        pass
    elsewhere = node_key(key_of("ada"), OTHER_TASK)
    with pytest.raises(NetworkError, match="does not admit this key"), connected(link, elsewhere):
        pass
    replayed = login(elsewhere) | {
        FLEET_HTTP_PUBLIC_KEY_HEADER: login(ADA)[FLEET_HTTP_PUBLIC_KEY_HEADER]
    }
    assert post(link, "pull-messages", replayed).status_code == 401


def test_a_waiting_node_gets_its_message_at_once(link, monkeypatch):
    with connected(link) as node, ThreadPoolExecutor() as pool:
        monkeypatch.setattr(guard, "HOLD", 25)
        answered = pool.submit(node.answer)
        time.sleep(0.2)
        assert len([*link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=15)]) == 1
        assert answered.result()


def test_uploads_beyond_the_allowance_are_refused_until_the_next_message(link):
    with connected(link) as node:
        waiting = link.grid.send_and_receive(
            to_every_node(link, np.ones(ALLOWANCE // 8)), timeout=0
        )
        with pytest.raises(NetworkError, match=r"larger than .* allows"):
            node.answer()
        assert [*waiting] == []
        assert len(exchange(link, node, np.ones(ALLOWANCE // 10))) == 1


def test_uploads_that_flower_turns_away_count_too_and_none_is_taken_unasked(link):
    junk = bytes(ALLOWANCE // 2)
    with connected(link):
        assert post(link, "push-messages", login(ADA), junk).status_code == 410
        waiting = link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=0)
        statuses = [post(link, "push-messages", login(ADA), junk).status_code for _ in range(3)]
        assert (statuses, [*waiting]) == ([400, 400, 413], [])


def test_a_stranger_who_names_a_key_cannot_use_up_its_allowance(link):
    forged = login(ADA) | {FLEET_HTTP_SIGNATURE_HEADER: login(BEN)[FLEET_HTTP_SIGNATURE_HEADER]}
    with connected(link) as node, ExitStack() as stack:
        waiting = link.grid.send_and_receive(to_every_node(link, np.ones(ALLOWANCE // 10)))
        for _ in range(guard.MOST_REQUESTS + 1):  # each is answered before its body has come
            assert unfinished(stack, link, forged, ALLOWANCE // 2).recv(12) == b"HTTP/1.1 401"
        assert node.answer()
        assert [reply.has_content() for reply in waiting] == [True]


def test_a_node_holds_only_so_many_requests_open_and_only_so_long(link, monkeypatch):
    monkeypatch.setattr(guard, "SLOWEST_UPLOAD", 3)
    with connected(link), ExitStack() as stack:
        waiting = link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=0)
        held = [unfinished(stack, link, login(ADA), 9) for _ in range(guard.MOST_REQUESTS + 1)]
        assert sorted(each.recv(12)[-3:] for each in held) == [b"408"] * (len(held) - 1) + [b"429"]
        assert unfinished(stack, link, login(ADA), LARGEST_UPLOAD + 1).recv(12)[-3:] == b"413"
        assert [*waiting] == []


def test_headers_cannot_go_on_without_end(link):
    with ExitStack() as stack:
        (connection := dial(stack, link)).sendall(b"POST / HTTP/1.1\r\nlong: " + b"a" * 2**15)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_a_node_cannot_fetch_its_message_over_and_over(link):
    with connected(link):
        [message] = to_every_node(link, np.ones(1_000))
        waiting = link.grid.send_and_receive([message], timeout=0)
        [array] = message.content["arrays"].values()
        request = PullObjectRequest(
            node=Node(node_id=message.metadata.dst_node_id),
            run_id=link.grid.run.run_id,
            object_id=next(iter(array.children)),
        ).SerializeToString()
        statuses = [post(link, "pull-object", login(ADA), request).status_code for _ in range(4)]
        assert (statuses, [*waiting]) == ([200, 200, 200, 413], [])


def test_a_small_upload_that_repeats_a_chunk_is_not_built_into_a_large_reply(link, monkeypatch):
    monkeypatch.setattr("flwr.app.message.array.FLWR_PRIVATE_MAX_ARRAY_CHUNK_SIZE", 8_000)
    monkeypatch.setattr(ClientApp, "__call__", lambda _, m, __: reply_with(m, {"a": np.ones(size)}))
    with connected(link) as node:
        for size, is_error in (ALLOWANCE // 10, False), (ALLOWANCE, True):  # noqa: B007
            assert [reply.has_error() for reply in exchange(link, node, [1.0])] == [is_error]


def test_nor_is_one_that_gives_an_array_many_names(link, monkeypatch):
    arrays = dict.fromkeys("abc", np.ones(ALLOWANCE // 16))
    monkeypatch.setattr(ClientApp, "__call__", lambda _, message, __: reply_with(message, arrays))
    with connected(link) as node:
        assert [reply.has_error() for reply in exchange(link, node, [1.0])] == [True]


def test_objects_that_nest_without_end_do_not_stop_the_requester(link, monkeypatch):
    """Each names the one before it twice, so the whole tree would have 2 ** 2000 leaves."""
    link.grid.allowance = 10**6
    names = [f"{n:064x}" for n in range(2_000)]
    links = [
        ObjectTree(object_id=name, children=[ObjectTree(object_id=earlier)] * 2)
        for earlier, name in pairwise(names)
    ]

    def with_links(reply):
        tree = get_object_tree(reply)
        return ObjectTree(object_id=tree.object_id, children=[*links, *tree.children])

    monkeypatch.setattr("fedauth.deployment.node.get_object_tree", with_links)
    with connected(link) as node:
        assert len(exchange(link, node, [1.0])) == 1
    assert len(link.grid.state.object_store) == 0


def test_a_message_that_flower_has_dropped_leaves_its_node_absent(link):
    with connected(link):
        waiting = link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=0)
        link.grid.state.cancel_messages(run_id=link.grid.run.run_id)
        assert [*waiting] == []


def test_only_the_first_reply_of_the_node_that_was_asked_counts(link):
    link.admit([ADA.public_key(), BEN.public_key()])
    with connected(link) as ada, connected(link, BEN) as ben:
        by_node = {message.metadata.dst_node_id: message for message in to_every_node(link, [1.0])}
        replies = link.grid.send_and_receive(by_node.values(), timeout=0)
        for sender, value in (ben, 5), (ada, 6), (ada, 7):
            reply = reply_with(by_node[ada._node.node_id], {"a": np.array([value])})
            vars(reply.metadata)["_src_node_id"] = sender._node.node_id
            sender._send(sender._node, reply)
        assert [reply.content["arrays"]["a"].numpy().tolist() for reply in replies] == [[6]]
    link.admit([ADA.public_key()])


@pytest.mark.parametrize("to_itself", [False, True])
def test_no_node_is_given_a_message_from_a_node(link, to_itself):
    link.admit([ADA.public_key(), BEN.public_key()])
    with connected(link) as ada, connected(link, BEN) as ben:
        replies = link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=0)
        assert ada.answer()
        sender = ada if to_itself else ben
        forged = Message(
            RecordDict({"arrays": pack({"a": np.ones(1)})}), ada._node.node_id, "train"
        )
        vars(forged.metadata)["_src_node_id"] = sender._node.node_id
        sender._send(sender._node, forged)
        assert link.grid.state.get_messages(dst_node_id=ada._node.node_id)
        assert not ada.answer()
        assert len([*replies]) == 1
    link.admit([ADA.public_key()])


def test_nobody_waits_for_a_node_that_has_gone(link):
    with connected(link):
        replies = link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=30)
    assert [reply.error.reason for reply in replies] == ["it has gone"]


def test_time_that_the_requester_spends_on_the_chain_is_not_held_against_a_node(link, monkeypatch):
    def outage():
        if not calls:
            time.sleep(1.5)
        calls.append(len(calls) == 1 and node.answer())

    calls = []
    monkeypatch.setattr("fedauth.deployment.exchange.MEANWHILE", 0)
    monkeypatch.setattr(link.grid, "meanwhile", outage)
    with connected(link) as node:
        assert len([*link.grid.send_and_receive(to_every_node(link, [1.0]), timeout=1)]) == 1


def test_only_admitted_keys_connect_and_a_retired_one_is_cut_off(link):
    with pytest.raises(NetworkError, match="does not admit this key"), connected(link, BEN):
        pass
    link.admit([ADA.public_key(), BEN.public_key()])
    with connected(link, BEN) as node:
        link.admit([ADA.public_key()])
        assert not link.grid.get_node_ids()
        with pytest.raises(NetworkError, match="retired this key"):
            node.answer()
        with pytest.raises(NetworkError, match="does not admit this key"):
            node.answer()


def test_a_key_that_a_lagging_chain_hid_is_admitted_again(link):
    link.admit([])
    link.admit([ADA.public_key()])
    with connected(link) as node:
        assert len(exchange(link, node, [1.0])) == 1


def test_a_device_talks_only_to_the_holder_of_its_tasks_certificate(link):
    other = ServerCredentials(REQUESTER, OTHER_TASK).certificate()
    with pytest.raises(InputError, match="invitation's certificate"), connected(link, ADA, other):
        pass


def test_a_port_in_use_is_one_line(link):
    with (
        pytest.raises(NetworkError, match=r"cannot listen on 127\.0\.0\.1:\d+: Address already"),
        open_superlink(link.address, CREDENTIALS.context()),
    ):
        pass


def test_flowers_database_variable_puts_no_update_on_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("FLWR_DATABASE", str(tmp_path / "link.db"))
    with open_superlink(ANY_PORT, CREDENTIALS.context()):
        assert not any(tmp_path.iterdir())


def test_addresses():
    assert Address.parse("[::1]:80") == ("::1", 80)
    assert str(Address.parse("[::1]:80")) == "[::1]:80"
    for text in "localhost", "https://localhost:80", "localhost:99999", ":80", "localhost:80/v1":
        with pytest.raises(InputError, match="write HOST:PORT"):
            Address.parse(text)
