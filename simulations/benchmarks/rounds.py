"""200 rounds against 20, with about 100 of 500 devices in each, and the audit of both."""

from pathlib import Path

from measuring import Row, fedauth

from fedauth.app.results import Results
from fedauth.federation.journal import Journal


def run(folder: Path) -> list[Row]:
    rows = []
    for rounds in 20, 200:
        out = folder / str(rounds)
        length = "--devices", 500, "--rounds", rounds, "--seed", 1, "--set", "evaluation.every=0"
        usage, results = (
            fedauth("simulate", "paper_scale", *length, "--out", out),
            Results.read(out),
        )
        audit, [*_, last] = fedauth("audit", out), Journal(out).rounds()
        rows.append(
            {
                "rounds": rounds,
                "seconds a round, of the last ten": results.rounds["seconds"].tail(10).median(),
                "MB in the last round": round(last.costs["judge"].megabytes),
                "peak MB": usage.megabytes,
                "audit seconds": audit.seconds,
                "audit MB": audit.megabytes,
                "% paid": 100 * results.summary["paid_rate"]["all"],
                "% EER": 100 * results.summary["eer"],
                "% encoder EER": 100 * results.summary["eer_encoder"],
            }
        )
    return rows
