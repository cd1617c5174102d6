"""The audit of a motion task's run directory. It needs no key, and runs no code from there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fedauth.app.directory import SETTINGS_FILE, read_settings
from fedauth.app.results import SUMMARY_FILE, Results
from fedauth.app.server import VALIDATORS_FILE
from fedauth.app.task import Task
from fedauth.app.validator import MotionValidator
from fedauth.auth.cohort import BACKGROUND_FILE, Cohort
from fedauth.auth.encoder import Encoder
from fedauth.auth.threads import one_thread
from fedauth.errors import AuditError, InputError
from fedauth.federation.audit import check_journal, check_model, check_updates
from fedauth.federation.decision import Judge
from fedauth.federation.defenses import Defense
from fedauth.federation.journal import UPDATES_FOLDER, Journal
from fedauth.ledger.audit import ChainAudit, audit_directory
from fedauth.ledger.development import LOCAL_CHAIN_ID
from fedauth.ledger.directory import CHAIN_FILE, Location, open_ledger
from fedauth.parallel import cores
from fedauth.settings import flatten

_BEYOND_ANY_AUDIT = "whether the requester left updates out, or selected devices fairly"


@dataclass(frozen=True)
class Findings:
    """What an audit that passed did and did not check, in words."""

    checked: list[str]
    unchecked: list[str]


def audit(directory: Path, defense: Defense | None, *, rpc: str | None = None) -> Findings:
    """Check a run, and raise `AuditError` at the first mismatch.

    `defense` is the run's own. Without it, verdicts are not recomputed.
    """
    is_run = (directory / SETTINGS_FILE).exists()
    with _unreadable_fails():
        if is_run and Location.read(directory).chain_id == LOCAL_CHAIN_ID:
            (directory / CHAIN_FILE).stat()
    chain = audit_directory(directory, rpc)
    findings = Findings(list(chain.checked), [])
    with _unreadable_fails():
        if chain.rounds and not any(chain.terms.task_hash):
            _check_another_app(Journal(directory), chain, findings)
        elif chain.rounds or is_run:
            _check_files(directory, chain, defense, rpc, findings)
    findings.unchecked.append(_BEYOND_ANY_AUDIT)
    return findings


@contextmanager
def _unreadable_fails() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise AuditError(str(error)) from error


def _check_another_app(journal: Journal, chain: ChainAudit, findings: Findings) -> None:
    """A contract that names no task is some other Flower app's, whose validator is not here."""
    rounds = check_journal(journal, chain)
    check_model(journal, chain)
    findings.checked.append(f"{len(rounds)} journal files, and the model file")
    findings.unchecked.append("quality unchecked: this is not the motion task")


def _check_files(
    directory: Path, chain: ChainAudit, defense: Defense | None, rpc: str | None, findings: Findings
) -> None:
    task, journal = saved_task(directory), Journal(directory)
    background = Cohort.read(directory / BACKGROUND_FILE)
    if task.digest(background) != chain.terms.task_hash:
        raise AuditError("the settings or the background people are not the contract's")
    rounds = check_journal(journal, chain)
    findings.checked.append(f"the settings, the background people and {len(rounds)} journal files")
    if len(rounds) == task.rounds:
        check_model(journal, chain)
        findings.checked.append("the model file, against the last round's hash")
    else:
        findings.unchecked.append(f"the model: only {len(rounds)} of {task.rounds} rounds have run")
    if (directory / SUMMARY_FILE).exists():
        with open_ledger(directory, rpc) as ledger:
            stored, rebuilt = Results.read(directory), Results.collect(ledger, journal, {})
        _check_tables(stored, rebuilt)
        _check_summary(stored, rebuilt, task)
        findings.checked.append("the verdicts, trust and rewards in the tables")
        findings.unchecked.append("accuracy, and who attacked: they need the owners' recordings")
    else:
        findings.unchecked.append(f"the tables: there is no {SUMMARY_FILE}")

    if not (directory / UPDATES_FOLDER).is_dir():
        findings.unchecked.append("quality unchecked: the updates were not kept (--keep-updates)")
        return
    judge = _judge(directory, task, background, chain, defense) if defense else None
    with one_thread():
        check_updates(journal, chain, rounds, judge)
    findings.checked.append(f"{len(chain.entries)} kept updates, against their signed hashes")
    if judge:
        findings.checked.append("every MAE, verdict and aggregate, by computing it again")
    else:
        findings.unchecked.append(
            f"quality unchecked: the defense is the code in {task.defense}; "
            "read it, then name it with --defense"
        )


def saved_task(directory: Path) -> Task:
    """Return the task of a run, simulated or real."""
    saved = read_settings(directory)
    return Task.parse({key: saved[key] for key in saved.keys() & Task.model_fields})


def _judge(
    directory: Path, task: Task, background: Cohort, chain: ChainAudit, defense: Defense
) -> Judge:
    validators = Cohort.read(directory / VALIDATORS_FILE)
    if validators.digest() != chain.terms.validation_hash:
        raise AuditError("the kept validation data is not the contract's")
    encoder = Encoder.fit(background)
    return Judge(
        validator=MotionValidator(encoder, task.training, background, validators, task.seed),
        defense=defense,
        optimizer=task.optimizer,
        rounds=task.rounds,
        seed=task.seed,
        workers=cores(),
    )


def _check_summary(stored: Results, rebuilt: Results, task: Task) -> None:
    claimed, known = flatten(stored.summary), flatten(rebuilt.summary)
    truths = {key: known[key] for key in ("model_sha256", "rounds", "paid_rate.all")}
    truths |= {key: getattr(task, key) for key in ("seed", "defense") if key in claimed}
    for key, truth in (truths | {"devices": len(stored.devices)}).items():
        if claimed.get(key) != truth:
            raise AuditError(f"{SUMMARY_FILE} gives {key} as {claimed.get(key)!r}, not {truth!r}")


def _check_tables(stored: Results, rebuilt: Results) -> None:
    # Devices may have enrolled since the run ended, but those have no records.
    listed = (pl.int_range(pl.len()) < len(stored.devices)) | (pl.col("updates") > 0)
    tables = {
        "updates.csv": (stored.updates, rebuilt.updates),
        "rounds.csv": (stored.rounds, rebuilt.rounds.drop("seconds")),
        "devices.csv": (stored.devices, rebuilt.devices.filter(listed)),
    }
    for name, (table, truth) in tables.items():
        if len(table) != len(truth) or not set(truth.columns) <= set(table.columns):
            raise AuditError(f"{name} has other rows or columns than the chain and the journal")
        rows = table.select(pl.col(truth.columns)).iter_rows(named=True)
        for row, true in zip(rows, truth.iter_rows(named=True), strict=True):
            if row != true:
                places = {"round": true.get("round"), "device": true.get("identity")}
                place = ", ".join(f"{kind} {value}" for kind, value in places.items() if value)
                raise AuditError(f"{place}: {name} differs from the chain and the journal")
