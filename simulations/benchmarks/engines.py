"""Ten rounds at the paper's scale, whole process, against the same apps on Flower's Ray engine.

All three share the features, the gate and the chain, and must end with the same model.
"""

import time
from pathlib import Path
from unittest.mock import patch

from measuring import Row, fedauth, python

from fedauth.app.results import Results


def run(folder: Path) -> list[Row]:
    command = "simulate", "paper_scale", "--seed", 1, "--set", "deadline=3600", "--out"
    usages = {
        "fedauth": fedauth(*command, folder / "local"),
        "Flower's engine": python(__file__, *command, folder / "flower"),
        "fedauth --engine ray": fedauth(*command, folder / "ray", "--engine", "ray"),
    }
    assert len({Results.read(run).summary["model_sha256"] for run in folder.iterdir()}) == 1
    ours = usages["fedauth"]
    return [
        {
            "": name,
            "seconds": usage.seconds,
            "ratio": usage.seconds / ours.seconds,
            "MB": usage.megabytes,
            "memory ratio": usage.megabytes / ours.megabytes,
        }
        for name, usage in usages.items()
    ]


if __name__ == "__main__":
    from flower_on_ray import simulate
    from flwr.app import Context
    from flwr.serverapp import Grid, ServerApp

    from fedauth.cli import main
    from fedauth.simulation.nodes import Nodes

    def on_flower(server: ServerApp, nodes: Nodes) -> None:
        patient = ServerApp()

        @patient.main()
        def once_all_are_there(grid: Grid, context: Context) -> None:
            while len([*grid.get_node_ids()]) < len(nodes.keys):
                time.sleep(0.1)
            server(grid, context)

        simulate(patient, nodes.app, len(nodes.keys))

    with patch("fedauth.simulation.run.run_apps", on_flower):
        main()
