"""The `ServerApp` and `ClientApp` of a project, for a simulation and for a real task alike.

A stock SuperNode starts a process for every message, so each side imports only what it runs.
"""

import logging
from functools import partial
from pathlib import Path

from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.common import log
from flwr.serverapp import Grid, ServerApp

from fedauth.deployment.calls import TRUSTEE
from fedauth.deployment.stock import LOGIN, require_from_requester
from fedauth.errors import InputError
from fedauth.federation.messages import ROLL_CALL
from fedauth.flower.run_config import RunConfig
from fedauth.notes import notes_to


def server_app(project: Path) -> ServerApp:
    """Return the requester. The files that settings name as code are relative to `project`."""
    app = ServerApp()
    app.main()(partial(_run, project))
    return app


def client_app(project: Path) -> ClientApp:
    """Return the app of simulated devices, and of a real device or trustee."""
    app, answer = ClientApp(), partial(_answer, project)
    app.train()(answer)
    for action in ROLL_CALL, LOGIN, TRUSTEE:
        app.query(action)(answer)
    return app


def _run(project: Path, grid: Grid, context: Context) -> None:
    from fedauth.app.overview import Overview
    from fedauth.app.report import write_report
    from fedauth.flower import real, simulated

    config = RunConfig.read(context.run_config, project)
    with notes_to(lambda level, note: log(level, "%s", note)):
        if config.task_file:
            out, results = real.serve(config, grid, _tell_progress)
        else:
            out = config.path(config.out or f"runs/{context.run_id}")
            results = simulated.simulate(config, grid, out, _tell_progress)
    overview = Overview(results)
    log(logging.INFO, "%s. %s", overview.title, overview.setting)
    for metric, value in overview.measured():
        log(logging.INFO, "%s: %s", metric.label, metric.show(value, 2))
    log(logging.INFO, "Report: %s", write_report(out))


def _answer(project: Path, message: Message, context: Context) -> Message:
    """A node's own config says what it is. One with a key never acts as a simulated device."""
    config = RunConfig.read(context.run_config, project)
    if "key" in context.node_config:
        from fedauth.flower import party

        require_from_requester(message)
        return party.answer(config, message, context)
    if config.task_file:
        raise InputError("a real task needs SuperNodes that name a key in their --node-config")
    from fedauth.flower import simulated

    return simulated.answer(config, message, context)


def _tell_progress(stage: str, done: int, total: int) -> None:
    if done:
        log(logging.INFO, "%s: %d of %d", stage, done, total)
