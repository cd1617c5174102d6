import json
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import requests

from fedauth.errors import InputError, LedgerError
from fedauth.ledger import rpc
from fedauth.ledger.audit import audit_ledger
from fedauth.ledger.ledger import Ledger
from fedauth.ledger.local import LocalChain
from fedauth.ledger.remote import RemoteChain
from tests.anvil import anvil
from tests.ledger.task import REQUESTER, A, B, deploy, model, play, play_whole_task

TOKEN = "a-secret-token"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(rpc, "RETRY_PAUSES", (0, 0))


@pytest.fixture
def node():
    with anvil() as node:
        yield node


def ask(node, method, *params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return requests.post(node.url, json=request, timeout=10).json()


@contextmanager
def serving(answer):
    """Serve `answer(method, params)`: a reply, an HTTP status, or None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (reply := answer(request["method"], request["params"])) is not None:
                self.send_response(reply if isinstance(reply, int) else 200)
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{TOKEN}"
        finally:
            server.shutdown()


def outcome(chain):
    ledger = deploy(chain)
    refund = play_whole_task(ledger)
    figures = [(e.identity, e.reward, e.trust) for e in audit_ledger(ledger).entries]
    return refund, figures, ledger.devices(), ledger.balances(), ledger.status()


def test_a_node_gives_what_the_in_process_chain_gives(node):
    with RemoteChain(node.url) as remote, LocalChain() as local:
        assert outcome(remote) == outcome(local)
        with pytest.raises(LedgerError, match="round 2 does not follow round 0"):
            deploy(remote).start_round(2, model(1))


def test_an_awkward_node_gives_the_same(node):
    seen = set()

    def answer(method, params):
        if method == "eth_getLogs" and int(params[0]["toBlock"], 16) > 1 + int(
            params[0]["fromBlock"], 16
        ):
            return {"error": {"code": -32005, "message": "at most 2 blocks"}}
        if method not in seen and not seen.add(method):
            return 429
        reply = ask(node, method, *params)
        if method == "eth_getBlockByNumber":
            reply["result"]["extraData"] = "0x" + "ab" * 97  # a proof-of-authority seal
        if method == "eth_sendRawTransaction" and params[0] not in seen:
            return seen.add(params[0])  # mined, but the reply is lost
        return reply

    with serving(answer) as url, RemoteChain(url) as remote, LocalChain() as local:
        assert outcome(remote) == outcome(local)
        assert remote.nonce(REQUESTER.account) == local.nonce(REQUESTER.account)


def test_a_transaction_that_outlasts_its_deadline_is_not_sent_twice(node):
    with RemoteChain(node.url) as patient, RemoteChain(node.url, deadline=0.1) as hasty:
        ledger = deploy(patient)
        ledger.start_round(1, model(0))
        nonce = patient.nonce(REQUESTER.account)
        ask(node, "evm_setAutomine", False)
        for fault in ("transaction 0x.* was not mined within 0.1 s", "an earlier transaction"):
            with pytest.raises(LedgerError, match=fault):
                play(Ledger(hasty, ledger.address, REQUESTER), 1, {A: True, B: True})
        (slow_block := threading.Timer(0.2, ask, [node, "evm_mine"])).start()
        assert [entry.reward for entry in play(ledger, 1, {A: True, B: True})] == [333, 333]
        slow_block.join()
        assert patient.nonce(REQUESTER.account) == nonce + 1


def test_a_node_that_dies_is_one_clear_error(node):
    with RemoteChain(node.url) as chain:
        ledger = deploy(chain)
        node.process.kill()
        node.process.wait()
        with pytest.raises(LedgerError, match="check the URL, and that the node is running"):
            play(ledger, 1, {A: True})


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (None, "did not answer"),
        (401, "HTTP status 401"),
        (503, "HTTP status 503"),
        ("<html>", "not JSON-RPC"),
        ({"error": {"message": f"unknown key {TOKEN}"}}, "unknown key …"),
    ],
)
def test_no_error_shows_the_url(reply, fault):
    with serving(lambda *_: reply) as url, pytest.raises(LedgerError, match=fault) as caught:
        RemoteChain(url)
    assert TOKEN not in "".join(traceback.format_exception(caught.value))


def test_a_silent_node_times_out():
    silence = threading.Event()
    with serving(lambda *_: silence.wait(10) and None) as url:
        with pytest.raises(LedgerError, match="Timeout"):
            RemoteChain(url, timeout=0.05)
        silence.set()


@pytest.mark.parametrize("url", [TOKEN, f"ws://127.0.0.1/{TOKEN}", f"http://[/{TOKEN}"])
def test_a_bad_url_is_refused_unseen(url):
    with pytest.raises(InputError, match="the RPC URL") as caught:
        RemoteChain(url)
    assert TOKEN not in str(caught.value)
