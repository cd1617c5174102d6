"""`fedauth simulate`: run the whole system on one machine."""

import os
from pathlib import Path
from typing import Annotated

import typer

from fedauth.cli.options import Assignments, KeepUpdates, Resume, Rpc, TaskName
from fedauth.cli.terminal import changes, fresh_directory, print_results, progress_bars
from fedauth.errors import InputError

app = typer.Typer()


@app.command()
def simulate(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="[SCENARIO.toml]",
            help="A file, or a scenario that `fedauth examples` lists.",
            show_default=False,
        ),
    ] = None,
    task: TaskName = None,
    data: Annotated[
        str | None,
        typer.Option(metavar="NAME|PATH", help="By default, synthetic people or digits."),
    ] = None,
    devices: Annotated[str | None, typer.Option(metavar="N", help="How many devices.")] = None,
    rounds: Annotated[str | None, typer.Option(metavar="N", help="How long to train.")] = None,
    seed: Annotated[str | None, typer.Option(metavar="N", help="Fixes every result.")] = None,
    attack: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as noise, or file.py:Class.")
    ] = None,
    attackers: Annotated[
        str | None, typer.Option(metavar="FRACTION", help="The share of devices that attack.")
    ] = None,
    defense: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default poq; or file.py:Class.")
    ] = None,
    assignments: Assignments = None,
    rpc: Rpc = None,
    engine: Annotated[
        str | None, typer.Option(metavar="local|ray", help="Where devices run.")
    ] = None,
    keep_updates: KeepUpdates = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, a new folder in runs/.")
    ] = None,
    resume: Resume = False,
) -> None:
    """Train on simulated devices, judge their updates and pay them on a chain."""
    from fedauth.examples import find_example, shipped
    from fedauth.manifest import SETTINGS_FILE
    from fedauth.simulation.scenario import load_scenario, saved_scenario

    if resume and not out:
        raise InputError("--resume needs the run's directory in --out")
    asked = changes(
        assignments,
        task=task,
        data=data,
        devices=devices,
        rounds=rounds,
        seed=seed,
        attack=attack,
        attackers=attackers,
        defense=defense,
        engine=engine,
        keep_updates=keep_updates or None,
    )
    if resume and out and (out / SETTINGS_FILE).exists() and not file:
        scenario = saved_scenario(out, asked)
    else:
        path = find_example(file) if file else None
        if path in shipped("grid").values():
            raise InputError(f"{file} is a grid; run `fedauth experiment {file}`")
        scenario = load_scenario(path, asked)
    if scenario.device == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = ""  # or the workers could not be processes

    from fedauth.app.report import write_report
    from fedauth.simulation import run

    out = out or fresh_directory(
        Path(scenario.load_task().data or scenario.task.rpartition(":")[2]).stem
    )
    with progress_bars() as progress:
        results = run.simulate(scenario, out, rpc=rpc, resume=resume, progress=progress)
    print_results(results)
    typer.echo(f"\nReport: {write_report(out)}")
