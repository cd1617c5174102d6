import numpy as np
import pytest

from fedauth.pulse.matching import MATCHERS


@pytest.mark.parametrize("kind", MATCHERS)
@pytest.mark.parametrize("people", [["ada"], ["ada", "bob", "cy"]])
def test_the_owner_passes_and_neither_a_colleague_nor_a_stranger_does(features, kind, people):
    matcher = MATCHERS[kind]({name: features(name, 240) for name in people})
    assert np.median(matcher.score("ada", features("ada", 80, take=1))) > 0
    assert matcher.score("ada", features("bob", 80, take=1)).max() < 0
    assert matcher.score("ada", features("eve", 80, take=1)).max() < 0


@pytest.mark.parametrize("kind", MATCHERS)
def test_an_update_draws_the_model_towards_new_templates(features, kind):
    enrolled = features("ada", 80)
    drifted = features("ada", 80, take=1) + 0.03
    matcher = MATCHERS[kind]({"ada": enrolled})
    before = matcher.score("ada", drifted[5:])
    matcher.update("ada", np.vstack([enrolled, drifted[:5]]))
    assert (matcher.score("ada", drifted[5:]) > before).all()
