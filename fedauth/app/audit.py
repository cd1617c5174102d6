"""The audit of a motion task's run directory. It needs no key, and runs no code from there."""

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
from fedauth.ledger.directory import open_ledger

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
    chain = audit_directory(directory, rpc)
    findings = Findings(list(chain.checked), [])
    if chain.rounds or (directory / SETTINGS_FILE).exists():
        try:
            _check_files(directory, chain, defense, rpc, findings)
        except (InputError, OSError) as error:  # a file that the chain vouches for is unreadable
            raise AuditError(str(error)) from error
    findings.unchecked.append(_BEYOND_ANY_AUDIT)
    return findings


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
            _check_tables(Results.read(directory), Results.collect(ledger, journal, {}))
        findings.checked.append("the verdicts, trust and rewards in the tables")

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
    )


def _check_tables(stored: Results, rebuilt: Results) -> None:
    if stored.summary.get("model_sha256") != rebuilt.summary["model_sha256"]:
        raise AuditError(f"{SUMMARY_FILE} names another model than the chain")
    tables = {
        "updates.csv": (stored.updates, rebuilt.updates),
        "rounds.csv": (stored.rounds, rebuilt.rounds.drop("seconds")),
        # Devices may have enrolled since the run ended.
        "devices.csv": (stored.devices, rebuilt.devices.head(len(stored.devices))),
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
