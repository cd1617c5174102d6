"""The requester of a real task, as a `ServerApp` on the stock SuperLink."""

from pathlib import Path

from flwr.serverapp import Grid

from fedauth.app.results import Results
from fedauth.deployment import requester
from fedauth.deployment.offer import Offer
from fedauth.errors import InputError
from fedauth.flower.run_config import PASSWORD_VARIABLE, RPC_VARIABLE, RunConfig, secret
from fedauth.identity import Wallet
from fedauth.identity.files import read_key
from fedauth.parallel import Progress


def serve(config: RunConfig, grid: Grid, progress: Progress) -> tuple[Path, Results]:
    """Do what `fedauth serve` does, and return the run's directory and results."""
    if not (config.requester_key and config.out):
        raise InputError(
            "with task-file, the run config needs requester-key, and in out the directory that "
            "`fedauth chain deploy` made"
        )
    if changed := sorted(grid.run.override_config.keys() - {*config.names(), "task"}):
        raise InputError(f"a real task's settings are in its task file, so leave out {changed[0]}")
    task = config.own_task()
    offer = Offer.load(config.path(config.task_file), {"task": task} if task else {})
    key = read_key(config.path(config.requester_key), Wallet, secret(PASSWORD_VARIABLE))
    service = requester.Service(
        rpc=secret(RPC_VARIABLE), network=grid, patience=config.patience, progress=progress
    )
    out = config.path(config.out)
    return out, requester.serve(offer, key, out, service, resume=config.resume)
