"""The half of an audit that holds a run's files to its chain, and reruns its verdicts."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fedauth.errors import AuditError
from fedauth.federation.decision import Judge, State
from fedauth.federation.defenses import Verdict
from fedauth.federation.journal import Journal, KeptRound, Settled, update_path
from fedauth.federation.measuring import Rubric
from fedauth.federation.sealing.clear import OpenUpdates
from fedauth.federation.sealing.gate import Gate
from fedauth.federation.sealing.grading import evidence_of, grade, inspect_rows
from fedauth.federation.sealing.waiting import Waiting
from fedauth.federation.stopwatch import Stopwatch
from fedauth.federation.weights import Layout, weights_hash
from fedauth.ledger.audit import ChainAudit
from fedauth.ledger.history import RoundHistory
from fedauth.ledger.records import Entry, Record
from fedauth.ledger.terms import NEWCOMER_TRUST
from fedauth.scratch import scratch_folder
from fedauth.storage import MODEL, MODEL_FILE, Arrays
from fedauth.workers import Workers

# Another processor rounds differently, so recomputed figures are compared within these.
MAE_TOLERANCE = 1e-5
STEP_TOLERANCE = 1e-2  # of the length of the round's step


def check_journal(journal: Journal, chain: ChainAudit) -> list[Settled]:
    """Raise unless the journal's rounds are the chain's. Return them."""
    rounds, entries = list(journal.rounds()), _by_round(chain.entries)
    finished = [found for found in chain.rounds if found.model_hash]
    if len(finished) == len(rounds) + 1 and _was_given_up(finished[-1], chain):
        finished.pop()  # `chain abandon` and `chain close` write no journal
    if len(finished) == len(rounds) + 1 and (checkpoint := journal.checkpoint()):
        rounds.append(Settled(**dict(checkpoint[0]), costs={}, metrics={}))  # killed as it settled
    if len(rounds) != len(finished):
        raise AuditError(
            f"the journal holds {len(rounds)} rounds and the chain {len(finished)}; look at "
            f"{journal.round_path(min(len(rounds), len(finished)) + 1)}, and "
            "if the run was interrupted, finish it with --resume"
        )
    for settled, found in zip(rounds, finished, strict=True):
        path = journal.round_path(found.number)
        if (settled.round, settled.model_hash) != (found.number, found.model_hash):
            raise AuditError(
                f"round {found.number}: the journal names another model than the chain ({path})"
            )
        records = {record.claim.identity: record for record in settled.records}
        on_chain = entries[found.number]
        for identity in sorted(records.keys() | on_chain.keys()):
            record, entry = records.get(identity), on_chain.get(identity)
            if (
                not record
                or not entry
                or (record.claim, record.signature) != (entry.claim, entry.signature)
            ):
                fault = f"the journal's record is not the chain's ({path})"
                raise _mismatch(found.number, identity, fault)
            if (record.valid, record.grade) != (entry.valid, entry.grade) or not _same(
                record.mae, entry.mae, 1e-9
            ):
                fault = f"the journal's verdict is not the chain's ({path})"
                raise _mismatch(found.number, identity, fault)
    return rounds


def check_model(journal: Journal, chain: ChainAudit) -> None:
    """Raise unless the model file is the one that the last round published."""
    path = journal.directory / MODEL_FILE
    if hashlib.sha256(path.read_bytes()).digest() != chain.rounds[-1].model_hash:
        raise AuditError(f"{path} is not the model that round {len(chain.rounds)} published")


def check_measurements(journal: Journal, chain: ChainAudit, rubric: type[Rubric]) -> int:
    """Judge a sealed run's nameless rows again, and return how many there are."""
    entries, count = _by_round(chain.entries), 0
    for found in (each for each in chain.rounds if each.model_hash and not each.abandoned):
        tables, calibration = journal.measurements(found.number)
        judging, path = rubric(calibration), journal.measurements_path(found.number)
        gradings = [grade(rows, inspect_rows(rows, judging), judging) for rows in tables]
        if evidence_of(gradings) != found.evidence:
            raise AuditError(
                f"round {found.number}: the gate's grades are not those that were signed ({path})"
            )
        count += len(entries[found.number])
    return count


def check_updates(
    journal: Journal, chain: ChainAudit, rounds: Sequence[Settled], judge: Judge | None
) -> None:
    """Hold the kept updates to their signed hashes and, given a judge, decide every round again."""
    entries, trust = _by_round(chain.entries), dict[str, float]()
    state, previous = State({}), None
    with scratch_folder() as scratch:
        waiting = Waiting(scratch, durable=False)
        for settled, found in zip(rounds, chain.rounds, strict=False):
            number, recorded = settled.round, entries[settled.round]
            if not found.abandoned:
                kept, path = journal.kept(number), journal.parent_path(number)
                _check_inputs(number, path, kept, found.parent_hash, recorded, trust)
                if judge:
                    if previous:
                        _check_step(number - 1, previous, state.model, kept.parent)
                    previous, state = kept.parent, replace(state, model=kept.parent)
                    state = _decide_again(judge, state, settled, kept, chain.terms.group, waiting)
            trust |= {identity: entry.trust for identity, entry in recorded.items()}
    if previous and (path := journal.directory / MODEL_FILE).exists():
        _check_step(len(rounds), previous, state.model, MODEL.read_arrays(path)[0])


def _decide_again(
    judge: Judge, state: State, settled: Settled, kept: KeptRound, group: int, waiting: Waiting
) -> State:
    judge, number = replace(judge, secret=kept.secret), settled.round
    if gate := Gate.of(judge, number, state, settled.roster, sorted(kept.trust)):
        accounts = {record.claim.identity: record.claim.account for record in settled.records}
        updates = OpenUpdates(gate, kept.submitted, accounts, kept.trust, Workers(judge.workers))
        verdicts, released, state = updates.decide(judge, state, group, waiting)
        if released:
            waiting.clear()
    else:
        verdicts, state = judge.decide(
            number,
            state,
            kept.submitted,
            roster=settled.roster,
            trust=kept.trust,
            stopwatch=Stopwatch(),
        )
    graded = any(record.grade for record in settled.records)  # only some reward rules record any
    for record, reason in zip(settled.records, settled.reasons, strict=True):
        verdict = verdicts[record.claim.identity]
        _check_verdict(record, reason, verdict if graded else replace(verdict, grade=0))
    return state


def _was_given_up(found: RoundHistory, chain: ChainAudit) -> bool:
    """The first contract could end such a round only by finishing it with its parent."""
    return found.abandoned or (chain.version == 1 and found.model_hash == found.parent_hash)


def _check_inputs(
    number: int,
    path: Path,
    kept: KeptRound,
    parent_hash: bytes,
    entries: Mapping[str, Entry],
    trust: Mapping[str, float],
) -> None:
    if weights_hash(kept.parent) != parent_hash:
        raise AuditError(f"round {number}: the kept parent model is not the chain's ({path})")
    if strays := entries.keys() ^ kept.submitted.keys():
        raise _mismatch(number, min(strays), f"only one of the chain and {path} has its update")
    for position, (identity, weights) in enumerate(kept.submitted.items(), 1):
        if weights_hash(weights) != entries[identity].update_hash:
            file = update_path(path.parent, position)
            fault = f"the kept update is not the one that it signed ({file})"
            raise _mismatch(number, identity, fault)
        if kept.trust.get(identity) != trust.get(identity, NEWCOMER_TRUST):
            fault = f"it was judged with another trust than the chain's ({path})"
            raise _mismatch(number, identity, fault)


def _check_verdict(record: Record, reason: str, verdict: Verdict) -> None:
    """The record is the journal's, which has been held to the chain's."""
    if not _same(record.mae, verdict.recorded_mae, MAE_TOLERANCE):
        fault = f"the chain records an MAE of {record.mae:.6f}, but it is {verdict.mae:.6f}"
    elif (record.valid, reason) != (bool(verdict.valid), verdict.reason):
        paid = "paid" if record.valid else "unpaid"
        fault = f"it went {paid} as {reason!r}, but the verdict is {verdict.reason!r}"
    elif record.grade != verdict.grade:
        fault = f"the chain records a grade of {record.grade}, but it is {verdict.grade}"
    else:
        return
    raise _mismatch(record.claim.round, record.claim.identity, fault)


def _check_step(number: int, parent: Arrays, recomputed: Arrays, published: Arrays) -> None:
    layout = Layout.of(parent)
    if layout.fits(published):
        start, ours, theirs = map(layout.flatten, (parent, recomputed, published))
        buffers = ((recomputed[n], published[n]) for n in parent.keys() - layout.trainable)
        if np.linalg.norm(ours - theirs) <= STEP_TOLERANCE * np.linalg.norm(ours - start) and all(
            np.allclose(*pair, STEP_TOLERANCE, MAE_TOLERANCE, equal_nan=True) for pair in buffers
        ):
            return
    raise AuditError(f"round {number}: the published model is not the aggregate of its updates")


def _by_round(entries: Iterable[Entry]) -> Mapping[int, dict[str, Entry]]:
    grouped: defaultdict[int, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        grouped[entry.round][entry.identity] = entry
    return grouped


def _same(a: float, b: float, tolerance: float) -> bool:
    return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)


def _mismatch(number: int, identity: str, fault: str) -> AuditError:
    return AuditError(f"round {number}, device {identity}: {fault}")
