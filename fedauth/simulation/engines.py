"""What carries a simulation's messages."""

from flwr.app import Context, RecordDict
from flwr.serverapp import ServerApp

from fedauth.federation.local_grid import LocalGrid
from fedauth.simulation.nodes import Nodes
from fedauth.simulation.population import workers_of


def run_apps(server: ServerApp, nodes: Nodes) -> None:
    """Run the requester against one node for each device."""
    grid = LocalGrid(nodes.app(), len(nodes.keys), workers=workers_of(nodes.scenario))
    server(grid, Context(grid.run.run_id, 0, {}, RecordDict(), {}))
