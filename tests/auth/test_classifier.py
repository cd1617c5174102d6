import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC

from fedauth.auth.classifier import Classifier
from fedauth.auth.settings import ProfileSettings
from fedauth.auth.space import locate
from tests.auth.people import model

RNG = np.random.default_rng(0)
POINTS = (RNG.normal(0, 0.2, (4, 1, 6)) + RNG.normal(0, 0.2, (4, 20, 6))).reshape(80, 6)
IS_OWNER = np.arange(80) < 20


def fit(**settings):
    person = np.repeat(range(3), 20)
    return Classifier.fit(POINTS[:20], POINTS[20:], person, ProfileSettings(**settings))


def ridge(rows, asked):
    fitted = KernelRidge(alpha=0.2, kernel="rbf", gamma=1).fit(POINTS[rows], 1.0 * IS_OWNER[rows])
    return fitted.predict(POINTS[asked])


def svm(rows, asked):
    fitted = SVC(C=10, gamma=1, class_weight="balanced").fit(POINTS[rows], IS_OWNER[rows])
    return (fitted.decision_function(POINTS[asked]) + 1) / 2


@pytest.mark.parametrize(("name", "reference"), [("ridge", ridge), ("svm", svm)])
def test_scores_and_held_out_scores_match_scikit_learn(name, reference):
    found = fit(classifier=name)
    pairs = [
        (found.scores(POINTS), reference(np.s_[:], np.s_[:])),
        (found.owner_scores[:4], reference(np.s_[4:], np.s_[:4])),
        (found.background_scores[40:], reference(np.s_[:60], np.s_[60:])),
    ]
    for scores, expected in pairs:
        np.testing.assert_allclose(scores, expected, atol=2e-3)


def test_a_lower_rate_raises_the_threshold_even_beyond_what_was_seen():
    fitted = [fit(false_accept_rate=rate) for rate in (0.2, 0.01, 1e-9)]
    assert fitted[0].threshold < fitted[1].threshold < fitted[2].threshold
    assert np.mean(fitted[0].background_scores > fitted[0].threshold) <= 0.2


@pytest.mark.parametrize(
    ("settings", "local"),
    [({}, False), ({"classifier": "svm"}, True), ({"embedding_share": 0}, True)],
)
def test_local_baselines_ignore_the_encoders_weights(settings, local):
    features, settings = model().background.features[:2], ProfileSettings(**settings)
    located = (locate(model().encoder, s * model().weights, features, settings) for s in (1, -1))
    assert np.array_equal(*located) == local
