"""`report.html`: one run at a glance, drawn from the files in its directory."""

from pathlib import Path

from fedauth.app import figures
from fedauth.app.directory import read_settings
from fedauth.app.results import Results
from fedauth.pages import write_page
from fedauth.settings import flatten

REPORT_FILE = "report.html"
_MOST_DEVICES = 60


def headlines(results: Results) -> list[tuple[str, float]]:
    """Return the rates that sum a run up, where they are known."""
    summary, paid = results.summary, results.summary["paid_rate"]
    rates = {
        "equal error rate": summary["eer"],
        "the same, against strangers": summary["eer_strangers"],
        "the same, by the shared encoder alone": summary.get("eer_encoder"),
        "owners accepted": summary["tpr"],
        "impostors rejected": summary["tnr"],
        "attackers accepted by victims": summary.get("attacker_acceptance"),
        "updates paid": paid["all"] if paid["honest"] is None else None,
        "honest updates paid": paid["honest"],
        "attacking updates paid": paid["attackers"],
    }
    return [(label, rate) for label, rate in rates.items() if rate is not None]


def write_report(directory: Path) -> Path:
    """Draw a finished run's page, and return its path."""
    results = Results.read(directory)
    summary, devices = results.summary, results.devices.head(_MOST_DEVICES)
    if "attacker" in devices.columns:
        devices = devices.sort("attacker", maintain_order=True)
    drawn = [
        (
            "Trust",
            "The weighted share of each device's updates that were valid.",
            figures.trust(results, devices),
        ),
        ("Verdicts by round", "One row for each device.", figures.verdicts(results, devices)),
        ("Rewards", "As credited by the contract.", figures.rewards(devices)),
        ("Time", "Wall-clock seconds of each stage, over the whole run.", figures.stages(results)),
    ]
    if summary["eer"] is not None:
        method = "Single 3 s windows of later recordings, averaged over honest owners."
        drawn[:0] = [
            ("Learning curve", method, figures.learning_curve(results)),
            ("Error trade-off", method, figures.tradeoff(results)),
        ]
    write_page(
        directory / REPORT_FILE,
        "run.html",
        title=f"A run on {summary['data']} data" if "data" in summary else "A federated task",
        summary=summary,
        settings=flatten(read_settings(directory)),
        headlines=headlines(results),
        figures=drawn,
        reasons=results.updates["reason"].value_counts(sort=True).rows(),
        devices=devices.to_dicts(),
    )
    return directory / REPORT_FILE
