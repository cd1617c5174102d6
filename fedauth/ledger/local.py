"""eth-tester's chain, run in this process and saved block by block."""

from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from eth.abc import SignedTransactionAPI
from eth.chains.base import MiningChain
from eth.db.atomic import AtomicDB
from eth.db.header import HeaderDB
from eth.db.trie import _make_trie_root_and_nodes
from eth.exceptions import OutOfGas
from eth.vm.forks.cancun import CancunVM
from eth_keys.datatypes import PrivateKey
from eth_tester.backends.pyevm import main as tester  # type: ignore[import-untyped]
from eth_typing import Address, BlockNumber
from eth_utils.address import to_checksum_address
from eth_utils.exceptions import ValidationError

from fedauth.errors import AuditError, LedgerError
from fedauth.identity import Wallet
from fedauth.ledger.chain import (
    TRANSACTION_GAS_CAP,
    Chain,
    Cost,
    Log,
    Receipt,
    RevertError,
    SupersededError,
    TooLargeError,
    require_ether,
)
from fedauth.ledger.development import FAUCET, LOCAL_CHAIN_ID
from fedauth.ledger.soundness import require_sound
from fedauth.ledger.store import TABLES, BlockStore
from fedauth.ledger.terms import ETHER

GAS_PRICE = 10**9


class LocalChain(Chain):
    """A real EVM that mines one block a transaction, in the file `path` or a temporary one.

    No clock or randomness enters a block, so the same transactions give the same chain. One that
    fails leaves no trace. Several processes may share the file.
    """

    chain_id = LOCAL_CHAIN_ID
    gas_limit = TRANSACTION_GAS_CAP

    def __init__(self, path: Path | None = None) -> None:
        self._store = BlockStore(path)
        self._database = AtomicDB(self._store)
        self._answers = lru_cache(maxsize=8)(self._answer)  # every party asks for the same status
        if not any(self._store.run("SELECT 1 FROM nodes LIMIT 1")):
            with self._store.writing():
                _chain_class().from_genesis(self._database, *_genesis())

    @property
    def name(self) -> str:
        return self._store.name

    def head(self) -> int:
        [(block,)] = self._store.run("SELECT max(block) FROM transactions")
        return block or 0

    def block_hash(self, block: int) -> bytes | None:
        """Each block has one transaction, whose hash serves."""
        rows = list(self._store.run("SELECT hash FROM transactions WHERE block = ?", block))
        return bytes(rows[0][0]) if rows else None

    def ether(self, account: str) -> int:
        return self._pending().get_vm().state.get_balance(_raw(account))

    def nonce(self, account: str) -> int:
        return self._pending().get_vm().state.get_nonce(_raw(account))

    def wait_for(self, sender: Wallet) -> None:
        """Nothing is ever pending here."""

    def call(self, to: str, data: bytes, block: int | None = None) -> bytes:
        return self._answers(self.head(), to, data)

    def _answer(self, head: int, to: str, data: bytes) -> bytes:
        vm, nobody = self._pending().get_vm(), Address(bytes(20))
        code = vm.state.get_code(_raw(to))
        computation = vm.execute_bytecode(
            nobody, 0, self.gas_limit, _raw(to), nobody, 0, data, code
        )
        if computation.is_error:
            raise RevertError(computation.output)
        return computation.output

    def transact(
        self, sender: Wallet, to: str | None, data: bytes, value: int = 0, nonce: int | None = None
    ) -> Receipt:
        with self._store.writing():
            chain = self._pending()
            vm = chain.get_vm()
            held = vm.state.get_balance(_raw(sender.account))
            require_ether(sender.account, held, value + self.gas_limit * GAS_PRICE)
            if nonce not in (None, due := vm.state.get_nonce(_raw(sender.account))):
                raise SupersededError(f"another transaction of {sender.account} came first")
            unsigned = vm.create_unsigned_transaction(
                nonce=due,
                gas_price=GAS_PRICE,
                gas=self.gas_limit,
                to=_raw(to or ""),
                value=value,
                data=data,
            )
            signed = unsigned.as_signed_transaction(PrivateKey(sender.secret), self.chain_id)
            return self._mine(chain, signed)

    def logs(self, address: str, first: int, last: int) -> Iterator[Log]:
        query = (
            "SELECT block, hash, topics, data FROM logs JOIN transactions USING (block) "
            "WHERE address = ? AND block BETWEEN ? AND ? ORDER BY block, position"
        )
        return (Log(*row) for row in self._store.run(query, address.lower(), first, last))

    def creation_code(self, log: Log) -> bytes:
        transaction = self._transaction(log)
        return b"" if transaction.to else transaction.data

    def receipt(self, log: Log) -> Receipt:
        header = HeaderDB(self._database).get_canonical_block_header_by_number(
            BlockNumber(log.block)
        )
        sender = to_checksum_address(self._transaction(log).sender)
        return Receipt(log.block, sender, _cost(header.gas_used))

    def require_sound(self) -> None:
        """Raise if the file is damaged."""
        require_sound(self._store)

    def verify(self) -> int:
        """Run the saved transactions afresh, and raise unless they give exactly this file.

        Return the number of blocks.
        """
        name = self._store.name
        if list(self._store.run("PRAGMA integrity_check")) != [("ok",)]:
            raise AuditError(f"{name}: the file is damaged")
        with LocalChain() as replay:
            for block, signed in self._store.run(
                "SELECT block, signed FROM transactions ORDER BY 1"
            ):
                try:
                    with replay._store.writing():
                        transaction = CancunVM.get_transaction_builder().decode(signed)
                        replay._mine(replay._pending(), transaction)
                except Exception as error:  # py-evm's errors over altered bytes share no root
                    raise AuditError(f"{name}: block {block} does not replay") from error
            for table in ["sqlite_schema", *TABLES]:
                if self._store.digest(table) != replay._store.digest(table):
                    raise AuditError(f"{name}: its {table} differ from a replay of its blocks")
            return replay.head()

    def close(self) -> None:
        self._store.close()

    def _transaction(self, log: Log) -> SignedTransactionAPI:
        [(signed,)] = self._store.run("SELECT signed FROM transactions WHERE block = ?", log.block)
        return CancunVM.get_transaction_builder().decode(signed)

    def _pending(self) -> MiningChain:
        """Open the next block, on a head that another process may have moved."""
        chain = _chain_class()(self._database)
        chain.set_header_timestamp(chain.header.block_number)
        return chain

    def _mine(self, chain: MiningChain, transaction: SignedTransactionAPI) -> Receipt:
        block = chain.header.block_number
        try:
            _, [receipt], [computation] = chain.mine_all([transaction])
        except ValidationError as error:
            raise LedgerError(f"the chain refused the transaction: {error}") from error
        finally:
            # py-evm would keep the last 64 blocks' transactions and receipts, twice over.
            _make_trie_root_and_nodes.cache_clear()
        if computation.is_error and isinstance(computation.error, OutOfGas):
            raise TooLargeError(f"the transaction needs more than {self.gas_limit:,} gas")
        if computation.is_error:
            raise RevertError(computation.output)
        self._store.insert("transactions", block, transaction.hash, transaction.encode())
        for position, log in enumerate(receipt.logs):
            topics = b"".join(topic.to_bytes(32) for topic in log.topics)
            self._store.insert("logs", block, position, f"0x{log.address.hex()}", topics, log.data)
        message = computation.msg
        created = to_checksum_address(message.storage_address) if message.is_create else None
        return Receipt(block, to_checksum_address(message.sender), _cost(receipt.gas_used), created)


def _cost(gas: int) -> Cost:
    return Cost(gas, gas * GAS_PRICE)


def _genesis() -> tuple[dict[str, Any], dict[Address, Any]]:
    faucet = {"balance": 10**15 * ETHER, "nonce": 0, "code": b"", "storage": {}}
    return tester.get_default_genesis_params({"timestamp": 0}), {_raw(FAUCET.account): faucet}


@cache
def _chain_class() -> type[MiningChain]:
    _, chain = tester.setup_tester_chain(*_genesis(), vm_configuration=((0, CancunVM),))
    return type(chain)


def _raw(account: str) -> Address:
    return Address(bytes.fromhex(account.removeprefix("0x")))
