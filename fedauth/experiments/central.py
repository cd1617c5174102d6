"""The paper's point of comparison: the same encoder, trained on a server that holds everything."""

from pathlib import Path
from typing import Any

from fedauth.auth.features import Features
from fedauth.auth.threads import one_thread
from fedauth.auth.training import Course, Lesson
from fedauth.errors import NotApplicableError
from fedauth.federation.optimizer import server_step
from fedauth.seeds import generator
from fedauth.simulation.attacks import Attack
from fedauth.simulation.borrowing import recorded_by
from fedauth.simulation.coalition import poisoned_features
from fedauth.simulation.evaluation import Evaluation, averages
from fedauth.simulation.population import Population
from fedauth.simulation.rules import load_attack
from fedauth.simulation.scenario import Scenario
from fedauth.storage import Arrays

_NEGATIVES_EACH = 60


def train_centrally(scenario: Scenario, scratch: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """Return a summary and each owner's EER. There is no chain, no defense and no pay.

    Each round sees as many windows as a federated one, and uses the same optimizer. Each
    owner's profile is fitted against all the other owners, as well as the background people.
    """
    attack = load_attack(scenario.attack)
    if (type(attack).craft, type(attack).craft_all) != (Attack.craft, Attack.craft_all):
        raise NotApplicableError(
            f"{scenario.attack} crafts updates, and a central server gets none"
        )
    with one_thread():
        population = Population.gather(scenario, scratch)
        validator, store = population.validator, population.store
        people = {
            device.identity: poisoned_features(attack, population, device)
            if device.attacker
            else recorded_by(population, device).load()
            for device in population.devices
        } | {name: validator.validators.features_of(n) for n, name in enumerate(validator.names)}
        pooled = Features.join(list(people.values()))
        claimed = [name for name, own in people.items() for _ in range(len(own))]
        settings = scenario.training
        if not settings.epochs:
            settings = settings.model_copy(update={"batch_size": settings.batch_size * len(people)})
        weights = validator.encoder.initial_weights(generator(scenario.seed, "weights"))
        state: Arrays = {}
        for number in range(scenario.rounds):
            course = Course(
                encoder=validator.encoder,
                parent=weights,
                roster=[*people],
                settings=settings,
                number=number + 1,
            )
            update = course.update(
                Lesson(pooled, claimed, generator(scenario.seed, "central", number))
            )
            progress = number / scenario.rounds
            state = server_step(update, state, scenario.optimizer, progress=progress)
            weights = weights + state["step"]
        held = {device.owner: people[device.identity] for device in population.devices}
        negatives = {who: own[:: 1 + len(own) // _NEGATIVES_EACH] for who, own in held.items()}
        evaluation = Evaluation(population, attack, negatives)
        owners, encoder_error = evaluation(weights), evaluation.encoder_error(weights)
    summary = {
        **averages(owners),
        "eer_encoder": encoder_error,
        "synthetic": store.data.synthetic,
        "credit": store.data.credit,
        "devices": len(population.devices),
        "attackers": len(population.attackers),
    }
    return summary, {identity: result.eer for identity, result in owners.items()}
