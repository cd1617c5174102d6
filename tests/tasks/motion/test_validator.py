"""Each of the gate's tests, against an update of the kind that it is there for."""

from functools import cache

import numpy as np
import pytest

from fedauth.auth.cohort import Cohort
from fedauth.auth.encoder import WEIGHTS
from fedauth.auth.features import extract
from fedauth.auth.settings import ModelSettings, TrainingSettings
from fedauth.errors import NotApplicableError
from fedauth.federation.defenses import ProofOfQuality
from fedauth.federation.measuring import COPY, TAKEN_CODE, fixed_point, row_of
from fedauth.federation.validation import unit
from fedauth.seeds import generator
from fedauth.sharing.circuit import Circuit
from fedauth.signals.noise import perturb
from fedauth.tasks.motion.rubric import PAIRS
from fedauth.tasks.motion.trainer import MotionTrainer
from fedauth.tasks.motion.validator import MotionValidator
from fedauth.tasks.parties import Assignment, Job
from tests.auth.people import OWNER, STRANGER, model, windows


class Round:
    def __init__(self, branches="both", oddness=1, **training):
        start = model(branches=branches)
        self.trainer = MotionTrainer(TrainingSettings(**training), start.background)
        validators = Cohort.gather([oddness * windows(STRANGER)], start.background.settings)
        self.validator = MotionValidator(self.trainer, validators, 0)
        self.model, self.layers = {WEIGHTS: start.weights}, start.encoder.layers

    def code(self, name):
        return self.trainer.simulated_code(0, name)

    def exam(self, number=1):
        rng = generator(0)
        return self.validator.examine(self.model, number=number, roster=[], enrolled=[], rng=rng)

    def train(self, motion=None, claimed="me", seed=1):
        features = owners() if motion is None else extract(motion, ModelSettings())
        job = Job(features, claimed, generator(seed), self.code)
        return self.trainer.train(Assignment(1, self.model, [], {}), job)[WEIGHTS] - self.parent

    @property
    def parent(self):
        return self.model[WEIGHTS]

    def measure(self, *sent):
        exam = self.exam()
        measurements, rubric = exam.probe(*exam.wires(), exam.bound())
        vectors = (fixed_point(update, code, exam.bound()) for update, code in sent)
        return Circuit.of(measurements).measure(vectors), rubric

    def failures(self, update, code=None):
        rows, rubric = self.measure((update, self.code("me") if code is None else code))
        failed = [name for name, row in rows.items() if name not in PAIRS and not row.all()]
        assert bool(failed) == bool(rubric.inspect(row_of(rows, 0)).failed)
        return failed

    def with_layers(self, update, other, *names):
        for name in names:
            self.layers(update)[name][:] = self.layers(other)[name]
        return update


@cache
def owners():
    return extract(windows(OWNER), ModelSettings())


@cache
def first():
    return Round()


def mixed(share):
    false = np.arange(len(owners())) % round(1 / share) == 0
    return np.where(false, "ann", "me").tolist()


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"oddness": 5},
        {"branches": "lstm"},
        {"branches": "statistics"},
        {"steps": 5},
        {"epochs": 2, "learning_rate": 0.001},
        {"clip": 1, "gradient_noise": 0.005},
    ],
)
def test_honest_work_passes_with_any_settings(setting):
    round = Round(**setting)
    assert round.failures(round.train()) == []


def test_the_limit_on_skew_follows_the_noise_though_that_drowns_the_hidden_layer():
    round = Round(clip=1, gradient_noise=0.05)
    failures = {name for seed in range(6) for name in round.failures(round.train(seed=seed))}
    assert {"hidden bias"} <= failures <= {"hidden bias", "hidden weights"}


@pytest.mark.parametrize(
    ("craft", "failure"),
    [
        (lambda r: -r.train(), "pull"),
        (lambda r: 0 * r.train(), "pull"),
        (lambda r: r.train(claimed="ann"), "pull"),
        (lambda r: r.train(claimed=mixed(0.1)), "left skew"),
        (lambda r: r.train(claimed=mixed(0.1)), "right skew"),
        (lambda r: r.with_layers(r.train(), r.train(claimed="ann"), "hidden.bias"), "hidden bias"),
        (lambda r: r.with_layers(r.train(), -r.train(), "hidden.weight"), "hidden weights"),
        (lambda r: r.train(perturb(windows(OWNER), 3, 0, generator(0))), "noise"),
        (lambda r: r.train(model().background.windows), "novelty"),
        (lambda r: r.train(windows(3)), "novelty"),
    ],
)
def test_each_test_stops_its_own_kind_of_update(craft, failure):
    assert failure in first().failures(craft(first()))


def test_a_short_code_is_refused():
    assert "code" in first().failures(first().train(), 0.9 * first().code("me"))


def test_windows_under_another_code_still_show_once_both_people_are_learnt():
    round = Round()
    for seed in range(8):
        both = round.train(seed=seed) + round.train(windows(3), "ann", seed)
        round.model = {WEIGHTS: round.parent + 0.5 * both}
    assert round.failures(round.train()) == []
    assert "pull" in round.failures(round.train(claimed=mixed(0.25)))


def test_the_same_recordings_are_copies_and_the_same_code_is_taken():
    round = first()
    rows, rubric = round.measure(
        (round.train(), round.code("me")),
        (round.train(claimed="ann", seed=2), round.code("ann")),
        (round.train(windows(STRANGER)), round.code("me")),
    )
    pairs = {why: np.argwhere(np.triu(m, 1)).tolist() for why, m in rubric.alike(rows).items()}
    assert pairs == {COPY: [[0, 1]], TAKEN_CODE: [[0, 2]]}


def test_only_signs_are_opened_and_they_are_the_same_for_two_people():
    round = first()
    rows, _ = round.measure(
        (round.train(), round.code("me")),
        (round.train(windows(STRANGER), "ann"), round.code("ann")),
    )
    assert {values.dtype for values in rows.values()} == {np.dtype(bool)}
    for name, values in rows.items():
        assert np.array_equal(values[0], values[1][::-1] if name in PAIRS else values[1])


def test_a_code_is_a_unit_vector_that_only_its_secret_decides():
    codes = np.stack([first().trainer.code(bytes([n]) * 32) for n in (0, 1, 2, 0)])
    np.testing.assert_array_equal(codes[0], codes[3])
    np.testing.assert_allclose(codes[:3] @ codes[:3].T, np.eye(3), atol=0.25)
    np.testing.assert_allclose(np.vecdot(codes, codes), 1)


def test_the_requesters_codes_do_not_follow_from_anything_public():
    assert abs(Round(oddness=5).validator.codes @ first().validator.codes.T) < 0.25


def test_a_fingerprint_is_faint_and_is_left_out_under_gradient_noise():
    marked, other = first().train(), first().train()
    first().trainer.fingerprints.mark(other, model().background.features)
    assert 0.999 < unit(marked) @ unit(other) < 1 - 1e-5
    assert Round(gradient_noise=0.1).trainer.fingerprints is None


def test_no_fingerprint_reaches_the_model():
    marked, other = first().train(), first().train()
    first().trainer.fingerprints.mark(other, model().background.features)
    np.testing.assert_allclose(*map(first().validator.unmarked, (marked, other)), atol=1e-7)


def test_the_gate_says_what_it_cannot_work_with():
    with pytest.raises(NotApplicableError, match="rescale"):
        Round(rescale=False).validator.require(ProofOfQuality(), 4)
    with pytest.raises(NotApplicableError, match="clip"):
        first().validator.require(ProofOfQuality(clip=100), 4)


def test_the_requesters_own_noise_falls_with_the_round_as_a_devices_does():
    round = Round(gradient_noise=10, annealing=2, rescale=False)
    early, tenth = (round.exam(number).references.std() for number in (1, 10))
    assert early == pytest.approx(10 * tenth, rel=0.02)


def test_a_models_mae_falls_as_it_learns_the_requesters_people():
    round = first()
    trained = {WEIGHTS: round.parent + round.exam().references[0]}
    assert round.validator.model_mae(trained) < round.validator.model_mae(round.model) - 0.2


def test_a_defense_that_reads_whole_updates_finds_copied_recordings_by_their_fingerprints():
    round = Round()
    exam = round.exam()

    def fingerprint(name, motion=None):
        exam.codes = {name: round.code(name)}
        return unit(exam.inspect(round.train(motion, name), name, 1).fingerprint)

    own, copied, other = (
        fingerprint("me"),
        fingerprint("thief"),
        fingerprint("x", windows(STRANGER)),
    )
    assert own @ copied > exam.copy_cosine > own @ other
