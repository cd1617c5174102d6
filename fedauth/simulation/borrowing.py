"""Noisy labels: for a while, someone else carries an owner's phone, and nobody tells it."""

import numpy as np

from fedauth.auth.features import Features
from fedauth.seeds import generator
from fedauth.simulation.population import Device, Population
from fedauth.simulation.store import Shelved


def borrower_of(population: Population, device: Device) -> str:
    """The strangers take turns. They are tested on their later windows, as always."""
    strangers = population.roles.strangers
    return strangers[device.index % len(strangers)]


def recorded_by(population: Population, device: Device) -> Shelved:
    """Return the earlier windows that a phone takes for its owner's, to train and enrol on."""
    scenario, store = population.scenario, population.store
    own = store.shelve(device.owner, "earlier")
    if device.attacker or not scenario.borrowed:
        return own
    borrower = store.shelve(borrower_of(population, device), "earlier")
    rng = generator(scenario.seed, "borrowing", device.index)
    return store.keep(
        f"{own.path.name} {borrower.path.name} {scenario.borrowed} {scenario.seed} {device.index}",
        lambda: lend(own.load(), borrower.load(), scenario.borrowed, rng),
    )


def lend(own: Features, borrower: Features, share: float, rng: np.random.Generator) -> Features:
    """Replace one unbroken `share` of the owner's windows with a stretch of the borrower's."""
    count = round(share * len(own))
    start = int(rng.integers(len(own) - count + 1))
    stretch = (rng.integers(len(borrower)) + np.arange(count)) % len(borrower)
    return Features.join([own[:start], borrower[stretch], own[start + count :]])
