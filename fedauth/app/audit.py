"""The audit of a run directory. It needs no key, and runs no code from there."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from fedauth import plugins
from fedauth.app.agreement import RULE, Agreement, UnnamedCodeError
from fedauth.app.directory import read_settings
from fedauth.app.profit import MONEY_COLUMNS
from fedauth.app.results import Results
from fedauth.errors import AuditError, InputError
from fedauth.federation.audit import check_journal, check_measurements, check_model, check_updates
from fedauth.federation.decision import Judge
from fedauth.federation.defenses import Defense
from fedauth.federation.journal import CHECKPOINT_FILE, UPDATES_FOLDER, Journal, Settled
from fedauth.ledger.abi import VERSION
from fedauth.ledger.audit import ChainAudit, audit_directory
from fedauth.ledger.development import LOCAL_CHAIN_ID
from fedauth.ledger.directory import CHAIN_FILE, LOCATION_FILE, Location, open_ledger
from fedauth.ledger.rewards import load_rule
from fedauth.ledger.terms import Incentives
from fedauth.manifest import SETTINGS_FILE, SUMMARY_FILE
from fedauth.parallel import cores
from fedauth.settings import flatten
from fedauth.storage import MODEL_FILE
from fedauth.tasks.parties import Trainer
from fedauth.tasks.registry import task_class
from fedauth.threads import one_thread

_Known = tuple[Agreement, Trainer[Any]]
_ROUNDING = 1e-12  # Ether
BEYOND_ANY_AUDIT = "whether the requester left updates out, or selected devices fairly"


@dataclass(frozen=True)
class Findings:
    """What an audit that passed did and did not check, in words."""

    checked: list[str]
    unchecked: list[str]


def audit(
    directory: Path,
    defense: Defense | None,
    *,
    task: str | None = None,
    rule: str | None = None,
    rpc: str | None = None,
) -> Findings:
    """Check a run, and raise `AuditError` at the first mismatch.

    `defense` is the run's own, and `task` and `rule` name its task and its reward rule if those
    are a user's code. Without them, verdicts and weights are not recomputed.
    """
    if task:
        task_class(plugins.split_options(task)[0])  # what is wrong with it is not the run's fault
    is_run = (directory / SETTINGS_FILE).exists()
    with _unreadable_fails():
        if is_run and Location.read(directory).chain_id == LOCAL_CHAIN_ID:
            (directory / CHAIN_FILE).stat()
        stored = flatten(read_settings(directory)) if is_run else {}
    agreed = stored.get(RULE, Incentives().rule) if is_run else None
    chain, findings = audit_chain(directory, rpc, agreed, rule)
    with _unreadable_fails():
        if chain.rounds and not any(chain.terms.task_hash):
            _check_another_app(Journal(directory), chain, findings)
        elif chain.rounds or is_run:
            known = _check_task(directory, chain, task, findings)
            rounds = _check_files(directory, chain, rpc, findings)
            _check_quality(directory, chain, rounds, known, defense, findings)
    findings.unchecked.append(BEYOND_ANY_AUDIT)
    return findings


def audit_chain(
    directory: Path, rpc: str | None, agreed: str | None, named: str | None
) -> tuple[ChainAudit, Findings]:
    """Check a directory's contract. A reward rule that is a user's code runs only if `named`."""
    spelling = named if not agreed or plugins.source(agreed) else agreed
    with nullcontext() if spelling == named else _unreadable_fails():
        rule = load_rule(spelling) if spelling else None
    chain = audit_directory(directory, rpc, rule)
    findings = Findings([*chain.checked], [*chain.unchecked])
    if agreed and not rule:
        findings.unchecked.append(f"the reward rule is the code in {agreed}; name it with --rule")
    return chain, findings


def check_public_data(directory: Path) -> None:
    """Hold a run's public data to its contract, if the directory has the chain for that."""
    needed = SETTINGS_FILE, LOCATION_FILE, CHAIN_FILE
    if all((directory / name).exists() for name in needed):
        with open_ledger(directory) as ledger:
            _agreed(directory, None, ledger.terms.task_hash)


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
    findings.unchecked.append("quality unchecked: the contract names no task")


def _check_files(
    directory: Path, chain: ChainAudit, rpc: str | None, findings: Findings
) -> list[Settled]:
    """Check all that needs no knowledge of the task, and return the journal's rounds."""
    settings, journal = read_settings(directory), Journal(directory)
    rounds, agreed = check_journal(journal, chain), settings.get("rounds")
    findings.checked.append(f"{len(rounds)} journal files")
    if len(rounds) == agreed or (directory / SUMMARY_FILE).exists():
        check_model(journal, chain)
        findings.checked.append("the model file, against the last round's hash")
    else:
        findings.unchecked.append(f"the model: only {len(rounds)} of {agreed} rounds have run")
    if (directory / SUMMARY_FILE).exists():
        with open_ledger(directory, rpc) as ledger:
            stored, rebuilt = Results.read(directory), Results.collect(ledger, journal, {})
        if chain.version != VERSION:
            rebuilt = replace(rebuilt, devices=rebuilt.devices.drop(MONEY_COLUMNS))
        _check_tables(stored, rebuilt)
        _check_summary(stored, rebuilt, settings)
        findings.checked.append("the verdicts, trust and rewards in the tables")
        if chain.version == VERSION:
            final = Location.read(directory).chain_id == LOCAL_CHAIN_ID
            # Rounds that a node lost, and that were sent again, took other gas the second time.
            _check_money(
                stored, rebuilt, settings, (rebuilt if final else stored).summary.get("gas")
            )
            gas = "gas, " * final
            findings.checked.append(f"{gas}forfeits and profits, given the rounds worked")
        findings.unchecked.append("accuracy, who attacked and who worked: only devices know")
    else:
        findings.unchecked.append(f"the tables: there is no {SUMMARY_FILE}")
    return rounds


def _check_task(
    directory: Path, chain: ChainAudit, named: str | None, findings: Findings
) -> _Known | None:
    """Hold the settings and the public data to the contract, unless that takes unnamed code."""
    try:
        known = _agreed(directory, named, chain.terms.task_hash)
    except UnnamedCodeError as error:
        findings.unchecked.append(f"the settings, and quality unchecked: {error}")
        return None
    findings.checked.append("the settings and the task's public data, against the contract")
    return known


def _agreed(directory: Path, named: str | None, task_hash: bytes) -> _Known:
    settings = read_settings(directory)
    try:
        agreement = Agreement.restore(settings, named, directory)
    except UnnamedCodeError:
        raise
    except InputError as error:
        raise InputError(f"{directory / SETTINGS_FILE}: {error}") from error
    trainer = agreement.load_task().read_trainer(directory)
    if agreement.digest(trainer) != task_hash:
        raise InputError(
            f"{directory / SETTINGS_FILE}, the task's code or its public data "
            f"({_data_files(directory)}) are not the contract's"
        )
    return agreement, trainer


def _data_files(folder: Path) -> str:
    names = {path.name for path in folder.glob("*.safetensors")} - {MODEL_FILE, CHECKPOINT_FILE}
    return ", ".join(str(folder / name) for name in sorted(names))


def _check_quality(
    directory: Path,
    chain: ChainAudit,
    rounds: Sequence[Settled],
    known: _Known | None,
    defense: Defense | None,
    findings: Findings,
) -> None:
    if chain.terms.trustees:
        if known:
            count = check_measurements(Journal(directory), chain, known[0].load_task().rubric)
            findings.checked.append(f"the grades of {count} nameless rows, by judging them again")
        findings.unchecked.append("that the rows are what the three parties measured")
        return
    if not (directory / UPDATES_FOLDER).is_dir():
        findings.unchecked.append("quality unchecked: the updates were not kept (--keep-updates)")
        return
    with one_thread():
        current = chain.version == VERSION
        judge = _judge(directory, *known, chain, defense) if known and defense and current else None
        check_updates(Journal(directory), chain, rounds, judge)
    findings.checked.append(f"{len(chain.entries)} kept updates, against their signed hashes")
    if judge:
        findings.checked.append("every MAE, verdict and aggregate, by computing it again")
    elif not current:
        findings.unchecked.append("quality unchecked: it was judged by the gate of fedauth 0.1.0")
    elif known:
        findings.unchecked.append(
            f"quality unchecked: the defense is the code in {known[0].defense}; "
            "read it, then name it with --defense"
        )


def _judge(
    directory: Path, agreed: Agreement, trainer: Trainer[Any], chain: ChainAudit, defense: Defense
) -> Judge:
    validator = agreed.load_task().read_validator(trainer, directory / UPDATES_FOLDER, agreed.seed)
    if validator.digest() != chain.terms.validation_hash:
        raise AuditError(
            "the kept validation data is not the contract's "
            f"({_data_files(directory / UPDATES_FOLDER)})"
        )
    return Judge(
        validator=validator,
        defense=defense,
        optimizer=agreed.optimizer,
        rounds=agreed.rounds,
        seed=agreed.seed,
        workers=cores(),
    )


def _check_summary(stored: Results, rebuilt: Results, settings: Mapping[str, Any]) -> None:
    claimed, known = flatten(stored.summary), flatten(rebuilt.summary)
    truths = {key: known[key] for key in ("model_sha256", "rounds", "paid_rate.all")}
    truths |= {key: settings.get(key) for key in ("seed", "defense") if key in claimed}
    for key, truth in (truths | {"devices": len(stored.devices)}).items():
        if claimed.get(key) != truth:
            raise AuditError(f"{SUMMARY_FILE} gives {key} as {claimed.get(key)!r}, not {truth!r}")


def _check_money(
    stored: Results, rebuilt: Results, settings: Mapping[str, Any], gas: int | None
) -> None:
    """The chain does not show who trained, only that nobody did so more often than it took part."""
    devices, cost = stored.devices, flatten(settings).get("incentives.cost", 0)
    try:
        truth = stored.charged(cost, pl.col("worked").clip(0, pl.col("updates")))
        differs = (devices["profit_ether"] - truth.devices["profit_ether"]).abs() > _ROUNDING
    except pl.exceptions.PolarsError, TypeError:
        raise AuditError("devices.csv does not give the rounds worked and the profits") from None
    for identity in devices.filter(differs.fill_null(True))["identity"]:
        raise AuditError(f"device {identity}: its profit in devices.csv does not add up")
    claimed = flatten(stored.summary)
    for key, true in flatten({**truth.summary, "gas": gas}).items():
        given = claimed.get(key)
        close = type(given) is type(true) is float and abs(given - true) <= _ROUNDING
        if not (close or given == true or given is true):
            raise AuditError(f"{SUMMARY_FILE} gives {key} as {given!r}, not {true!r}")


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
