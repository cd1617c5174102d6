"""Finding damage in a saved chain by its own hashes, far more quickly than by a replay."""

from collections.abc import Iterator

from eth.db.schema import SchemaV1 as Keys
from eth_hash.auto import keccak
from eth_typing import BlockNumber, Hash32
from rlp import RLPException, decode  # type: ignore[import-untyped]
from rlp.codec import encode_raw  # type: ignore[import-untyped]

from fedauth.ledger.store import TABLES, BlockStore, DamagedChainError

_PARENT, _RECEIPTS = 0, 5  # places in a block's header


def require_sound(store: BlockStore) -> None:
    """Raise unless every row is as it was written. Only an audit shows that it was right then."""
    with store.reading():
        try:
            fault = next(_faults(store), None)
        except KeyError, IndexError, TypeError, ValueError, RLPException:
            fault = "a block cannot be read"
    if fault:
        raise DamagedChainError(f"{store.name}: damaged: {fault}; restore it from a copy")


def _faults(store: BlockStore) -> Iterator[str]:
    # This holds every key to its index, so no row can have been lost or renamed.
    if list(store.run("PRAGMA integrity_check(1)")) != [("ok",)]:
        yield "its pages do not fit together"
    declared = {sql for (sql,) in store.run("SELECT sql FROM sqlite_schema WHERE type = 'table'")}
    if declared != {f"CREATE TABLE {table} ({columns})" for table, columns in TABLES.items()}:
        yield "its tables are not a chain's"
    for key, value in store.run("SELECT key, value FROM nodes WHERE length(key) = 32"):
        if keccak(value) != key:
            yield "a node does not match its hash"
    yield from _faults_of_blocks(store)


def _faults_of_blocks(store: BlockStore) -> Iterator[str]:
    """Walk back from the head. A block has one transaction, so its receipt is one leaf."""
    block = Hash32(store[Keys.make_canonical_head_hash_lookup_key()])
    rows = store.run("SELECT block, hash, signed FROM transactions ORDER BY block DESC")
    for number, transaction, signed in rows:
        header = decode(store[block])
        lookups = {
            Keys.make_block_number_to_hash_lookup_key(number): block,
            Keys.make_block_hash_to_score_lookup_key(block): _number(number * (number + 1) // 2),
            Keys.make_transaction_hash_to_block_lookup_key(transaction): [_number(number), b""],
        }
        if any(store[key] != encode_raw(value) for key, value in lookups.items()):
            yield f"block {number} is misfiled"
        if keccak(signed) != transaction:
            yield f"the transaction of block {number} does not match its hash"
        if not store[header[_RECEIPTS]].endswith(_encoded_logs(store, number)):
            yield f"the logs of block {number} do not match its receipt"
        block = header[_PARENT]
    [(blocks,)] = store.run("SELECT count(*) + 1 FROM transactions")
    no_gaps = encode_raw([[], blocks.to_bytes(32)])
    gaps = Keys.make_chain_gaps_lookup_key(), Keys.make_header_chain_gaps_lookup_key()
    if store[Keys.make_block_number_to_hash_lookup_key(BlockNumber(0))] != encode_raw(block) or any(
        store.get(key, no_gaps) != no_gaps for key in gaps
    ):
        yield "its blocks do not follow one another"


def _encoded_logs(store: BlockStore, block: int) -> bytes:
    logs = []
    query = "SELECT address, topics, data FROM logs WHERE block = ? ORDER BY position"
    for address, topics, data in store.run(query, block):
        raw = bytes.fromhex(address[2:])
        if address != f"0x{raw.hex()}":  # logs are looked up by this spelling
            raise ValueError(address)
        logs.append([raw, [topics[at : at + 32] for at in range(0, len(topics), 32)], data])
    return bytes(encode_raw(logs))


def _number(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8)
