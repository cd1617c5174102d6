"""A chain behind JSON-RPC, with its slow blocks, lost replies, limits and reorganisations."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from operator import index
from typing import Any, cast

from web3.eth import Eth
from web3.types import TxParams, Wei

from fedauth.errors import LedgerError
from fedauth.identity import Wallet
from fedauth.ledger.chain import (
    TRANSACTION_GAS_CAP,
    Chain,
    Log,
    Receipt,
    RevertError,
    SupersededError,
    TooLargeError,
    require_ether,
)
from fedauth.ledger.development import DEVELOPMENT_CHAIN_IDS
from fedauth.ledger.fees import fee_cap
from fedauth.ledger.reading import Reader, address
from fedauth.ledger.rpc import Node, RefusalError, attempts
from fedauth.ledger.sending import Policy, Sending
from fedauth.ledger.terms import ETHER

PATIENCE, FIRST_CONTACT = 60.0, 2.0  # seconds


class RemoteChain(Chain):
    """Any node of a chain with the Shanghai fork. It sees signed transactions, never a key."""

    final = False

    def __init__(
        self,
        url: str,
        *,
        patience: float | None = None,
        max_fee: float | None = None,
        timeout: float = 20,
        deadline: float = 300,
        stuck_after: float = 30,
        lag: float = 10,
    ) -> None:
        """`max_fee` is in gwei a unit of gas, and the other options are in seconds.

        An outage or a rate limit is waited out for `patience`. Without one that is a minute, but
        a node that has never answered is given up at once. A request gets `timeout`. A
        transaction gets `deadline` to be mined, or `patience` if that is longer, and offers more
        after each `stuck_after`. A head that stays behind for `lag` counts as a reorganisation.
        """
        self._policy = Policy(fee_cap(max_fee), stuck_after, max(deadline, patience or 0))
        self._node = Node(url, timeout, FIRST_CONTACT if patience is None else patience)
        self._reader = Reader(self._node, lag)
        self.chain_id = self._node.ask(lambda eth: index(eth.chain_id))
        self._node.patience = PATIENCE if patience is None else patience

    def attempts(self) -> Iterator[None]:
        return attempts(self._node.patience)

    def head(self) -> int:
        return self._reader.latest().number

    def finalized(self) -> float:
        """A development node mines only when asked, so to wait for more blocks would never end."""
        if self.chain_id in DEVELOPMENT_CHAIN_IDS:
            return super().finalized()
        return self._node.ask(lambda eth: index(eth.get_block("finalized")["number"]))

    def block_hash(self, block: int) -> bytes | None:
        found = self._reader.block(block)
        return found.hash if found else None

    def ether(self, account: str) -> int:
        return self._reader.ether(account)

    def nonce(self, account: str) -> int:
        return max(self._reader.mined_nonce(account), self._reader.pending_nonce(account))

    def wait_for(self, sender: Wallet) -> None:
        """One that is stuck is cancelled: whoever sent it can see what is missing, and resend."""
        reader, account = self._reader, sender.account
        while True:
            for _ in attempts(2 * self._policy.stuck_after):
                # The first number falls if the node drops a transaction.
                if reader.pending_nonce(account) <= (nonce := reader.mined_nonce(account)):
                    return
            logging.getLogger(__name__).warning("cancelling a stuck transaction of %s", account)
            with suppress(SupersededError):
                self.transact(sender, account, b"", nonce=nonce)

    def call(self, to: str, data: bytes, block: int | None = None) -> bytes:
        call: TxParams = {"to": address(to), "data": data}
        if block is None:
            return self._reader.at_head(lambda eth, head: bytes(eth.call(call, head)))
        try:
            return self._node.ask(lambda eth: bytes(eth.call(call, block)))
        except RefusalError as error:
            raise SupersededError(str(error)) from None

    def transact(
        self, sender: Wallet, to: str | None, data: bytes, value: int = 0, nonce: int | None = None
    ) -> Receipt:
        call: dict[str, Any] = {"from": sender.account, "data": data, "value": value}
        if to:
            call["to"] = to
        if value:  # or the estimate would fail, in the node's own words
            require_ether(sender.account, self.ether(sender.account), value)
        nonce = self.nonce(sender.account) if nonce is None else nonce
        fields = call | {"chainId": self.chain_id, "nonce": nonce, "gas": self._gas(call)}
        return Sending(self._reader, self._policy, sender, fields).mine()

    def grant(self, account: str, wei: int) -> bool:
        try:
            own = self._node.ask(lambda eth: list(eth.accounts))
        except RefusalError:
            return False
        if not (donor := next((a for a in own if self.ether(a) > wei + ETHER), None)):
            return False
        transfer: TxParams = {"from": donor, "to": address(account), "value": Wei(wei)}
        name = self._node.ask(lambda eth: bytes(eth.send_transaction(transfer)))
        return any(self._reader.receipt(name) for _ in attempts(self._policy.deadline))

    def logs(self, address: str, first: int, last: int) -> Iterator[Log]:
        return self._reader.logs(address, first, last)

    def receipt(self, log: Log) -> Receipt:
        lacking = f"the receipt of transaction 0x{log.transaction.hex()}"
        return self._reader.patiently(lambda: self._reader.receipt(log.transaction), lacking)[0]

    def creation_code(self, log: Log) -> bytes:
        def code(eth: Eth) -> bytes | None:
            # By its block, because geth drops old transactions from its index.
            for transaction in cast(Any, eth.get_block(log.block, True)["transactions"]):
                if transaction["hash"] == log.transaction:
                    return b"" if transaction.get("to") else bytes(transaction["input"])
            return None

        lacking = f"transaction 0x{log.transaction.hex()}"
        return self._reader.patiently(lambda: self._node.find(code), lacking)

    def close(self) -> None:
        self._node.close()

    def _gas(self, call: dict[str, Any]) -> int:
        """Return the gas to offer. A revert shows in the estimate, where it costs nothing."""
        asked = cast(TxParams, call)
        try:
            needed = self._reader.at_head(lambda eth, head: index(eth.estimate_gas(asked, head)))
        except RevertError as error:
            try:  # the latest block of an idle chain may be older than a deadline that has passed
                needed = self._node.ask(lambda eth: index(eth.estimate_gas(asked, "pending")))
            except LedgerError:
                raise error from None
        block_limit = self._reader.latest().gas_limit
        limit = min(block_limit - block_limit // 100, TRANSACTION_GAS_CAP)  # a block's limit drifts
        if needed > limit:
            raise TooLargeError(f"the transaction needs {needed:,} gas, and may use {limit:,}")
        return min(needed * 6 // 5, limit)
