"""Sealed simulations against fedauth 0.1.0, whose updates were open.

Set FEDAUTH_BASELINE to a checkout of that version.
"""

import os
from pathlib import Path
from uuid import uuid4

import polars as pl
from measuring import Row, Usage, python

from fedauth.federation.client import Request, Signer
from fedauth.federation.sandbox import seeded_key
from fedauth.ledger.records import Domain
from fedauth.simulation.scenario import load_scenario
from fedauth.simulation.world import World
from fedauth.threads import one_thread

PAPER_SCALE = "paper_scale", "--rounds", 5, "--seed", 1, "--set", "evaluation.every=0"


def run(folder: Path) -> list[Row]:
    versions = {"0.1.0": os.environ | {"PYTHONPATH": os.environ["FEDAUTH_BASELINE"]}}
    versions["sealed"] = os.environ

    def simulate(version: str, *options: object) -> tuple[Usage, pl.DataFrame]:
        out = folder / str(uuid4())
        command = "-P", "-m", "fedauth", "simulate", *options, "--out", out
        return python(*command, env=versions[version]), pl.read_csv(out / "rounds.csv")

    turns = [[simulate(version)[0].seconds for version in versions] for _ in range(2)]
    rows = []
    for version, seconds in zip(versions, map(min, *turns, strict=True), strict=True):
        usage, rounds = simulate(version, *PAPER_SCALE)
        rows.append(
            {
                "": version,
                "default, s": seconds,
                "paper's scale, s a round": rounds["seconds"].mean(),
                "MB": usage.megabytes,
                "upload": _upload(folder) if version == "sealed" else 1.0,
            }
        )
    return rows


def _upload(scratch: Path) -> float:
    """Return the size of a sealed reply, in sizes of the model."""
    with one_thread():
        world = World.gather(load_scenario(), scratch)
        trainer, trustees = world.population.validator.trainer, world.terms().trustees
    model, domain = world.scenario.initial_model(trainer), Domain(1, "0x" + "0" * 40)
    code = trainer.code(bytes(32))
    signer = Signer(seeded_key(0, 0), domain, lambda: None, trustees=trustees, code=code)
    reply = Request(1, bytes(32), world.gate.encoding).reply(model, signer)
    sent = sum(record.count_bytes() for record in reply.values())
    return sent / sum(array.nbytes for array in model.values())
