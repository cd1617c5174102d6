"""A chain behind JSON-RPC, with its slow blocks, lost replies and limits."""

import time
from collections.abc import Iterator
from typing import Any

from eth_account import Account
from eth_utils.address import to_checksum_address

from fedauth.errors import LedgerError
from fedauth.identity import Wallet
from fedauth.ledger.chain import TRANSACTION_GAS_CAP, Chain, Log, Receipt, require_ether
from fedauth.ledger.rpc import Node, RefusalError


class RemoteChain(Chain):
    """Any node of a chain with the Cancun fork. It sees signed transactions, never a key.

    A request gets `timeout` seconds, and a transaction `deadline` seconds to be mined.
    """

    def __init__(self, url: str, *, timeout: float = 20, deadline: float = 300) -> None:
        self._node = Node(url, timeout)
        self._deadline = deadline
        self._head = 0
        self._log_span = 10_000
        self.chain_id = self._node.number("eth_chainId")
        self.gas_limit = min(int(self._latest_block()["gasLimit"], 16), TRANSACTION_GAS_CAP)

    def head(self) -> int:
        # Behind a load balancer, the node that answers may lag behind one that gave a receipt.
        for _ in self._polling(f"the node did not catch up with block {self._head}"):
            if (head := self._node.number("eth_blockNumber")) >= self._head:
                self._head = head
                break
        return self._head

    def ether(self, account: str) -> int:
        return self._node.number("eth_getBalance", account, "latest")

    def nonce(self, account: str) -> int:
        return self._node.number("eth_getTransactionCount", account, "pending")

    def wait_for(self, account: str) -> None:
        sent = self.nonce(account)
        for _ in self._polling(f"an earlier transaction of {account} was not mined"):
            if self._node.number("eth_getTransactionCount", account, "latest") >= sent:
                return

    def call(self, to: str, data: bytes) -> bytes:
        return _bytes(self._node.ask("eth_call", {"to": to, "data": _hex(data)}, "latest"))

    def transact(self, sender: Wallet, to: str | None, data: bytes, value: int = 0) -> Receipt:
        call: dict[str, Any] = {"from": sender.account, "data": _hex(data), "value": hex(value)}
        if to:
            call["to"] = to
        # A revert shows in the estimate, where it costs nothing.
        gas = min(self._node.number("eth_estimateGas", call) * 6 // 5, self.gas_limit)
        tip = self._node.number("eth_maxPriorityFeePerGas")
        price = tip + 2 * int(self._latest_block().get("baseFeePerGas", "0x0"), 16)
        require_ether(sender.account, self.ether(sender.account), value + gas * price)
        transaction = call | {
            "chainId": self.chain_id,
            "nonce": self.nonce(sender.account),
            "gas": gas,
            "maxPriorityFeePerGas": tip,
            "maxFeePerGas": price,
        }
        signed = Account.sign_transaction(transaction, sender.secret)
        return self._mine(_hex(signed.raw_transaction), _hex(signed.hash))

    def logs(self, address: str, first: int, last: int) -> Iterator[Log]:
        while first <= last:
            end = min(last, first + self._log_span - 1)
            query = {"address": address, "fromBlock": hex(first), "toBlock": hex(end)}
            try:
                found = self._node.ask("eth_getLogs", query)
            except RefusalError:  # nodes limit the range or the results, each in its own words
                if end == first:
                    raise
                self._log_span = (end - first + 1) // 2
                continue
            for log in found:
                block, transaction = int(log["blockNumber"], 16), _bytes(log["transactionHash"])
                topics = b"".join(map(_bytes, log["topics"]))
                yield Log(block, transaction, topics, _bytes(log["data"]))
            first = end + 1

    def creation_code(self, transaction: bytes) -> bytes:
        if not (found := self._node.ask("eth_getTransactionByHash", _hex(transaction))):
            raise LedgerError(f"the node no longer has transaction {_hex(transaction)}")
        return b"" if found.get("to") else _bytes(found["input"])

    def close(self) -> None:
        self._node.close()

    def _mine(self, signed: str, name: str) -> Receipt:
        try:
            self._node.ask("eth_sendRawTransaction", signed)
        except RefusalError:
            # After a lost reply the same bytes go again, and the node refuses what it already has.
            if not self._node.ask("eth_getTransactionByHash", name):
                raise
        for _ in self._polling(f"transaction {name} was not mined"):
            if receipt := self._node.ask("eth_getTransactionReceipt", name):
                break
        block, created = int(receipt["blockNumber"], 16), receipt.get("contractAddress")
        self._head = max(self._head, block)
        if not int(receipt["status"], 16):
            raise LedgerError(f"transaction {name} failed in block {block}; try again")
        return Receipt(block, int(receipt["gasUsed"], 16), created and to_checksum_address(created))

    def _latest_block(self) -> Any:
        return self._node.ask("eth_getBlockByNumber", "latest", False)

    def _polling(self, failure: str) -> Iterator[None]:
        """Yield at growing intervals, and raise at the deadline."""
        end, pause = time.monotonic() + self._deadline, 0.005
        yield
        while time.monotonic() < end:
            time.sleep(pause)
            pause = min(2 * pause, 1)
            yield
        raise LedgerError(f"{failure} within {self._deadline:g} s; it is safe to try again")


def _hex(data: bytes) -> str:
    return f"0x{bytes(data).hex()}"


def _bytes(text: str) -> bytes:
    return bytes.fromhex(text.removeprefix("0x"))
