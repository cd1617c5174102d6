"""Ten times the paper's population against itself, for three rounds. It needs 15 GB of disk."""

from pathlib import Path

from measuring import Row, fedauth

from fedauth.app.results import Results


def run(folder: Path) -> list[Row]:
    rows = []
    for devices in 1_513, 15_130:
        out = folder / str(devices)
        size = "--devices", devices, "--rounds", 3, "--seed", 1, "--set", "evaluation.every=0"
        usage, results = fedauth("simulate", "paper_scale", *size, "--out", out), Results.read(out)
        rows.append(
            {
                "devices": devices,
                "seconds a round": results.rounds["seconds"].median(),
                "whole process": usage.seconds,
                "MB": usage.megabytes,
                "% paid": 100 * results.summary["paid_rate"]["all"],
            }
        )
    return [row | {"ratio": row["seconds a round"] / rows[0]["seconds a round"]} for row in rows]
