"""The half of an audit that needs only the chain.

It trusts none of the contract's figures: it works each one out again from the logs, in one pass.
Whether an MAE was measured honestly, the chain cannot show.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fedauth.errors import AuditError, LedgerError
from fedauth.ledger.books import Books
from fedauth.ledger.development import LOCAL_CHAIN_ID
from fedauth.ledger.directory import CHAIN_FILE, Location, open_ledger
from fedauth.ledger.history import RoundHistory
from fedauth.ledger.local import LocalChain
from fedauth.ledger.records import Entry
from fedauth.ledger.rewards import RewardRule
from fedauth.ledger.store import DamagedChainError
from fedauth.ledger.terms import Terms
from fedauth.ledger.view import LedgerView, UnknownCodeError


@dataclass(frozen=True)
class ChainAudit:
    """What passed, in words, and the history that can now be relied on."""

    checked: list[str]
    terms: Terms
    rounds: list[RoundHistory]
    entries: list[Entry]
    version: int
    """Of the contract."""
    unchecked: list[str] = field(default_factory=list)


def audit_directory(
    directory: Path, rpc: str | None = None, rule: RewardRule | None = None
) -> ChainAudit:
    """Audit the contract that a directory names. A saved chain that cannot be read fails."""
    try:
        with open_ledger(directory, rpc) as ledger:
            return audit_ledger(ledger, rule)
    except DamagedChainError as error:
        raise AuditError(f"{_located(directory)}{error}") from error
    except LedgerError as error:
        if Location.read(directory).chain_id != LOCAL_CHAIN_ID:
            raise  # a node that is down proves nothing
        raise AuditError(str(error)) from error


def _located(directory: Path) -> str:
    """Say which round and device a damaged chain is wrong about, if it can be read that far."""
    with suppress(Exception), LocalChain(directory / CHAIN_FILE) as chain:
        try:
            audit_ledger(Location.read(directory).open(chain))
        except AuditError as error:
            return f"{error}; "
    return ""


def audit_ledger(ledger: LedgerView, rule: RewardRule | None = None) -> ChainAudit:
    """Check the bytecode, keys, signatures, arithmetic and model hashes of a task at rest.

    With the task's reward rule, also work out each finished round's weights again.
    """
    books = Books(ledger, rule)
    for event in ledger.events():
        books.check(event)
    books.require_no_forfeit_due()
    checked = [
        f"the contract's bytecode, against that of version {ledger.version}",
        f"{len(books.identities)} keys, against their identities",
        f"{len(books.entries)} signatures, trust figures and rewards",
        f"the chain of model hashes through {books.round} rounds",
        "that the contract holds what it owes",
    ]
    if ledger.terms.bond:
        checked.append("every bond and forfeit")
    if ledger.terms.trustees:
        checked.append("that the trustees approved every record")
    chain = ledger.chain
    if isinstance(chain, LocalChain):
        checked.append(f"the saved chain, by running its {chain.verify()} blocks again")
    try:
        ledger.require_known_code()
    except UnknownCodeError as error:
        raise AuditError(str(error)) from None
    if ledger.status() != books.status():
        raise AuditError("the contract's state differs from its logs; is the task still running?")
    if (held := chain.ether(ledger.address)) < books.held():
        raise AuditError(f"the contract holds {held} wei, but owes {books.held()}")
    rounds, unchecked = ledger.rounds(), []
    if rule is not None:
        checked.append("each finished round's weights, against the reward rule")
        unfinished = {r.number for r in rounds if r.abandoned or r.model_hash is None}
        if partly := sorted(unfinished & {entry.round for entry in books.entries}):
            unchecked.append(f"the weights of unfinished rounds: {', '.join(map(str, partly))}")
    elif ledger.version > 1:
        unchecked.append("the weights: no reward rule was named")
    return ChainAudit(checked, ledger.terms, rounds, books.entries, ledger.version, unchecked)
