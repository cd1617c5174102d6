"""When a new Flower moves what fedauth needs of it, these tests say what."""

import ast
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fedauth"
INTERNALS = PACKAGE / "flower_internals"
PUBLIC = {"flwr.app", "flwr.clientapp", "flwr.common", "flwr.serverapp", "flwr.serverapp.strategy"}


def imports_of_flower(path):
    """Yield the module and name of each, without running the file."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "flwr":
            yield from ((node.module, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((a.name, None) for a in node.names if a.name.split(".")[0] == "flwr")


def missing_from_flower(path):
    def exists(module, name):
        try:
            return hasattr(import_module(module), name)
        except ImportError:
            return False

    return [".".join(found) for found in imports_of_flower(path) if not exists(*found)]


def private_in(path):
    return [
        f"{path.name}: {module}.{name}"
        for module, name in imports_of_flower(path)
        if module not in PUBLIC or name not in import_module(module).__all__
    ]


@pytest.mark.parametrize("path", sorted(INTERNALS.glob("[!_]*.py")), ids=lambda path: path.stem)
def test_flower_still_has_what_fedauth_imports(path):
    moved = missing_from_flower(path)
    assert not moved, f"Flower {version('flwr')} has moved {', '.join(moved)}; update {path}"


def test_flower_still_has_the_attributes_that_fedauth_reaches_for():
    from flwr.app import Message, RecordDict

    from fedauth.flower_internals import core, superlink, transport

    core.act_as_server(run_id=1, task_id=1)
    app = superlink.create_app()
    state = app.state.linkstate_factory.state()
    reached = [
        (Message(RecordDict(), 2, "train").metadata, "_message_id"),
        (transport.FleetHttpClient("https://localhost"), "_client"),
        (app.state, "linkstate_factory"),
        (state, "message_store lock_message_store pending_message_ids_by_dst"),
        (state, "node_public_key_to_node_id"),
    ]
    moved = [
        f"{type(owner).__name__}.{name}"
        for owner, names in reached
        for name in names.split()
        if not hasattr(owner, name)
    ]
    assert not moved, f"Flower {version('flwr')} has moved {', '.join(moved)}"


def test_every_other_package_keeps_to_flowers_public_api():
    others = [path for path in PACKAGE.rglob("*.py") if path.parent != INTERNALS]
    private = [found for path in others for found in private_in(path)]
    assert not private, f"import these through fedauth.flower_internals: {private}"


def test_a_moved_name_and_a_private_one_are_named(tmp_path):
    path = tmp_path / "grid.py"
    path.write_text(
        "from flwr.app import Message, Gone\n"
        "from flwr.gone import Thing\n"
        "from flwr.supercore.run import Run\n"
    )
    assert missing_from_flower(path) == ["flwr.app.Gone", "flwr.gone.Thing"]
    assert private_in(path)[-1] == "grid.py: flwr.supercore.run.Run"
    assert len(private_in(path)) == 3
