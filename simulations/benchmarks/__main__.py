"""Time fedauth beside its peers, on an idle Linux machine: `pip install -e ".[bench]"` first."""

import argparse
import importlib
import json
import os
import tempfile
from pathlib import Path

from measuring import machine

from fedauth.cli.terminal import print_table
from fedauth.storage import write_atomically

NAMES = (
    *("vmd", "mlp", "whole", "training", "raw_windows", "released", "cores", "cluster"),
    *("gate", "settlement", "devices", "rounds", "commands"),
)
ON_REQUEST = ("gpu",)


def known(name: str) -> str:
    if name not in NAMES + ON_REQUEST:
        raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(NAMES + ON_REQUEST)}")
    return name


parser = argparse.ArgumentParser(prog="python simulations/benchmarks", description=__doc__)
parser.add_argument(
    "names", nargs="*", type=known, metavar="NAME", help=f"gpu, or by default: {', '.join(NAMES)}"
)
parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"), metavar="DIR")
options = parser.parse_args()

if "gpu" not in options.names:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # as `fedauth simulate` does, so that it can fork
where = machine()
print(", ".join(f"{key} {value}" for key, value in where.items()))
for name in options.names or NAMES:
    benchmark = importlib.import_module(name)
    print(f"\n{name}: {benchmark.__doc__.splitlines()[0]}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        rows = benchmark.run(Path(folder))
    cells = ([f"{v:,.2f}" if isinstance(v, float) else str(v) for v in r.values()] for r in rows)
    print_table([*rows[0]], cells)
    record = json.dumps({"machine": where, "rows": rows}, indent=1)
    write_atomically(options.out / f"{name}.json", record.encode())
