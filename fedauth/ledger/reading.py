"""A node's view of the chain, made steady: no answer is older than one given before it.

Behind a load balancer, each request may reach another node, and some of them lag. So every read
names its block, and a node that lacks that block is asked again.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import index
from typing import cast

from eth_typing import BlockNumber, ChecksumAddress
from hexbytes import HexBytes
from web3.eth import Eth
from web3.types import BlockData, FilterParams, LogReceipt, TxReceipt

from fedauth.errors import LedgerError
from fedauth.ledger.chain import Cost, Log, Receipt, TooLargeError
from fedauth.ledger.rpc import Node, NoReplyError, RefusalError, attempts

LOG_SPAN = 10_000  # the most blocks in one query
_LACKS_BLOCK = re.compile(r"(?i)header|block|trie|state")  # as nodes put it


@dataclass(frozen=True)
class Block:
    number: BlockNumber
    hash: bytes
    gas_limit: int
    base_fee: int
    transactions: tuple[bytes, ...]


class Reader:
    """A head that stays behind an earlier one for `lag` seconds is taken for a reorganisation."""

    def __init__(self, node: Node, lag: float) -> None:
        self.node, self.lag = node, lag
        self._highest = 0

    def latest(self) -> Block:
        for _ in attempts(self.lag):
            block = self.node.ask(lambda eth: _block(eth.get_block("latest")))
            if block.number >= self._highest:
                break
        self._highest = block.number
        return block

    def block(self, number: int) -> Block | None:
        return self.node.find(lambda eth: _block(eth.get_block(number)))

    def at_head[Answer](self, question: Callable[[Eth, BlockNumber], Answer]) -> Answer:
        """Ask about the state after the latest block."""
        head = self.latest().number
        for _ in attempts(self.node.patience):
            try:
                return self.node.ask(lambda eth: question(eth, head))  # noqa: B023
            except RefusalError as error:
                if not _LACKS_BLOCK.search(str(failure := error)):
                    raise
            head = self.latest().number
        raise failure

    def ether(self, account: str) -> int:
        return self.at_head(lambda eth, head: index(eth.get_balance(address(account), head)))

    def mined_nonce(self, account: str) -> int:
        return self.at_head(lambda eth, at: index(eth.get_transaction_count(address(account), at)))

    def pending_nonce(self, account: str) -> int:
        owner = address(account)
        return self.node.ask(lambda eth: index(eth.get_transaction_count(owner, "pending")))

    def receipt(self, transaction: bytes) -> tuple[Receipt, bool] | None:
        """Return a transaction's receipt and whether it succeeded, if the node has mined it."""
        name = HexBytes(transaction)
        if found := self.node.find(lambda eth: _receipt(eth.get_transaction_receipt(name))):
            self._highest = max(self._highest, found[0].block)
        return found

    def knows(self, transaction: bytes) -> bool:
        return bool(self.node.find(lambda eth: eth.get_transaction(HexBytes(transaction))))

    def logs(self, contract: str, first: int, last: int) -> Iterator[Log]:
        """Yield what the node has. One that lags may leave logs out, and say nothing."""
        span = LOG_SPAN
        while first <= last:
            end = min(last, first + span - 1)
            query: FilterParams = {"address": address(contract), "fromBlock": first, "toBlock": end}
            try:
                yield from self._logs(query, single=end == first)
            except RefusalError, NoReplyError, TooLargeError:
                # Nodes limit the range or the results, each in its own words, or just time out.
                if end == first:
                    raise
                last = min(last, self.latest().number)  # this raises if the node is down
                span = (end - first + 1) // 2
            else:
                first = end + 1

    def patiently[Answer](self, question: Callable[[], Answer | None], lacking: str) -> Answer:
        """Ask for something that the chain is known to have."""
        for _ in attempts(self.lag):
            if (answer := question()) is not None:
                return answer
        raise LedgerError(f"the node does not have {lacking}; use one that keeps its history")

    def _logs(self, query: FilterParams, *, single: bool) -> list[Log]:
        for _ in attempts(self.node.patience):
            try:
                return self.node.ask(
                    lambda eth: [*map(_log, eth.get_logs(query))], hasty=not single
                )
            except RefusalError as error:
                if not (single and _LACKS_BLOCK.search(str(failure := error))):
                    raise
            if cast(int, query["fromBlock"]) > self.latest().number:
                return []
        raise failure


def address(account: str) -> ChecksumAddress:
    return cast(ChecksumAddress, account)


def _block(data: BlockData) -> Block:
    transactions = tuple(bytes(cast(HexBytes, name)) for name in data["transactions"])
    number, base_fee = BlockNumber(index(data["number"])), index(data.get("baseFeePerGas") or 0)
    return Block(number, bytes(data["hash"]), index(data["gasLimit"]), base_fee, transactions)


def _log(data: LogReceipt) -> Log:
    block, transaction = index(data["blockNumber"]), bytes(data["transactionHash"])
    return Log(block, transaction, b"".join(data["topics"]), bytes(data["data"]))


def _receipt(data: TxReceipt) -> tuple[Receipt, bool]:
    cost = Cost(index(data["gasUsed"]), data["gasUsed"] * index(data["effectiveGasPrice"]))
    receipt = Receipt(index(data["blockNumber"]), data["from"], cost, data.get("contractAddress"))
    return receipt, bool(index(data["status"]))
