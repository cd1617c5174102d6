"""How well the rule `contribution` pays. docs/incentives.md has the definitions and the figures.

`shapley` compares pay with exact Shapley values, where 0-40% of each device's labels are wrong.
`forecasts` compares the pay for predicting the next global step with the pay for working.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fedauth.cli.terminal import changes, print_table, progress_bars
from fedauth.errors import FedauthError
from fedauth.parallel import Progress
from fedauth.scratch import scratch_folder
from fedauth.seeds import generator
from fedauth.simulation.run import simulate
from fedauth.simulation.scenario import load_scenario
from fedauth.studies.shapley import compare
from fedauth.tasks.classification import Classification
from fedauth.tasks.examples import Examples
from fedauth.tasks.population import Setup
from fedauth.tasks.supervised.population import SupervisedPopulation

MOST_WRONG = 0.4
SETTINGS = {"devices": 8, "rounds": 20, "incentives.rule": "contribution", "workers": 1}
FORECASTER = f"{Path(__file__).with_name('examples') / 'forecaster.py'}:Forecaster"
FORECASTS = ["scale=3", "scale=3, noise=0.5", "method='mean', scale=3", "method='oldest', scale=2"]
WARM_UP = 9  # rounds in which a forecaster works


class Mislabelled(Classification):
    """The first device's labels are right, and of the last one's `MOST_WRONG` are other classes."""

    def populate(self, setup: Setup) -> SupervisedPopulation:
        return _Population(self, setup)


class _Population(SupervisedPopulation):
    def local_data(self, progress: Progress) -> Sequence[Callable[[], Examples]]:
        shares = np.linspace(0, MOST_WRONG, len(self.devices))
        both = zip(super().local_data(progress), shares, strict=True)
        return [partial(self._mislabel, index, *each) for index, each in enumerate(both)]

    def _mislabel(self, index: int, load: Callable[[], Examples], share: float) -> Examples:
        data, rng = load(), generator(self.setup.seed, "wrong labels", index)
        others = (data.y + rng.integers(1, data.schema.strata, len(data))) % data.schema.strata
        wrong = rng.permutation(len(data)) < round(share * len(data))
        return data.changed(y=np.where(wrong, others, data.y))


def shapley(settings: dict, seeds: Sequence[int]) -> None:
    correlations = []
    for seed in seeds:
        scenario = load_scenario(
            None, {"task": f"{__file__}:Mislabelled", **settings, "seed": seed}
        )
        with progress_bars(notes=False) as progress:
            found = compare(scenario, progress)
        wrong = np.linspace(0, MOST_WRONG, len(found.devices))
        print_table(
            ["Wrong labels", "Shapley value", "Valid updates", "Earned (ETH)"],
            [
                [f"{share:.0%}", f"{value:.4f}", str(valid), f"{earned:.5f}"]
                for share, (_, value, valid, earned) in zip(
                    wrong, found.devices.rows(), strict=True
                )
            ],
        )
        print(
            f"Seed {seed}: rank correlation {found.correlation:.2f}; CPU {found.gate_seconds:.1f} s"
            f" for the gate, {found.shapley_seconds:.1f} s for the Shapley values\n"
        )
        correlations.append(found.correlation)
    print(f"Mean rank correlation {np.mean(correlations):.2f}")


def forecasts(settings: dict, seeds: Sequence[int]) -> None:
    def pay(attack: str, seed: int) -> float:
        """One device attacks, so that no other's forecast makes its own a copy."""
        one = {"attack": attack, "attackers": 1 / int(settings["devices"]), "seed": seed}
        with scratch_folder() as scratch:
            scenario = load_scenario(None, {"task": "classification", **settings, **one})
            results = simulate(scenario, scratch / "run")
        own = results.updates.join(results.devices.filter("attacker"), "identity", "semi")
        return own.filter(pl.col("round") > WARM_UP)["reward_ether"].sum()

    attacks = {"free-rider": "free-rider"} | {each: f"{FORECASTER}({each})" for each in FORECASTS}
    working = sum(pay("none", seed) for seed in seeds)
    print_table(
        ["Forecast", "Pay, as a share of that for working"],
        [
            [name, f"{sum(pay(attack, seed) for seed in seeds) / working:.0%}"]
            for name, attack in attacks.items()
        ],
    )


if __name__ == "__main__":
    studies = {"shapley": shapley, "forecasts": forecasts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--data", metavar="NAME|PATH")
    parser.add_argument("--seeds", type=int, nargs="+", default=[201, 202, 203], metavar="N")
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    try:
        asked = SETTINGS | changes(arguments.set, data=arguments.data)
        studies[arguments.study](asked, arguments.seeds)
    except FedauthError as error:
        parser.exit(error.exit_status, f"{parser.prog}: {error}\n")
