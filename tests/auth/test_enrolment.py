"""Who is let in, whatever the phone's angle, the kind of motion or the background."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fedauth.auth.description import Sample
from fedauth.auth.enrolment import Gallery
from fedauth.auth.invariants import invariants
from fedauth.auth.mismatch import mismatch
from fedauth.auth.monitor import Monitor
from fedauth.auth.placement import flipped, shifted
from fedauth.auth.pooling import expected_refusals
from fedauth.auth.profile import Profile
from fedauth.auth.settings import ProfileSettings
from fedauth.auth.space import Located
from fedauth.data import Block, Recording
from fedauth.errors import InputError, NotEnoughEvidenceError
from tests.auth.people import BACKGROUND, OWNER, STRANGER, model, recordings, visit, windows

WALK, UPSTAIRS, HURRY = 0, 1, 3
UPSIDE_DOWN, IOS, OTHER_POCKET = (-1, -1, 1), (-1, -1, -1), (-1, 1, 1)


@pytest.fixture(scope="module")
def profile():
    return Profile.enroll(model(), recordings(OWNER))


@pytest.fixture(scope="module")
def walker():
    return Profile.enroll(model(), [visit(OWNER, 0)[WALK]])


def turned(recording, signs):
    return Recording(flipped(recording.signal[None], np.array([signs]))[0])


def test_no_turn_or_mirror_changes_the_invariants():
    own, turn = windows(OWNER)[:4], Rotation.from_rotvec([0.3, 2, -1]).as_matrix().astype("f4")
    other = flipped((own.reshape(4, 150, 3, 3) @ turn).reshape(own.shape), -np.ones((4, 3)))
    for before, after in zip(invariants(own), invariants(other), strict=True):
        np.testing.assert_allclose(before, after, atol=2e-3)
        assert np.abs(before[0] - before[3]).max() > 0.03


def test_a_sensor_further_out_on_a_turning_limb_feels_more():
    window = np.zeros((1, 150, 9))
    window[..., 5] = np.arange(150) / 25  # 2 rad/s more each second, about z
    moved = shifted(window, np.array([[0.1, 0, 0]]))
    assert moved[0, 75, :3] == pytest.approx([-(3**2) * 0.1, 2 * 0.1, 0])


@pytest.mark.parametrize("signs", [UPSIDE_DOWN, IOS, OTHER_POCKET])
def test_a_turned_phone_gets_the_same_answer(profile, signs):
    for person in OWNER, STRANGER:
        walk = recordings(person, 1)[WALK]
        plain, found = profile.verify([walk]), profile.verify([turned(walk, signs)])
        assert found.accepted == (person == OWNER)
        assert found.score == pytest.approx(plain.score, abs=0.01)


def test_a_background_volunteer_is_left_out_of_her_own_negatives(profile):
    person = BACKGROUND[1]
    hers = Profile.enroll(model(), recordings(person))
    assert (hers.enrolled.volunteer, profile.enrolled.volunteer) == (True, False)
    assert hers.verify(recordings(person, 1))
    assert not hers.verify(recordings(BACKGROUND[0], 1))


def test_motion_unlike_the_backgrounds_is_refused_unless_that_is_allowed(profile):
    swapped = [Recording(3 * visit(OWNER, 0)[WALK].signal[:, [3, 4, 5, 0, 1, 2, 6, 7, 8]])]
    for fit in Profile.enroll, profile.add:
        with pytest.raises(NotEnoughEvidenceError, match="likely to admit most strangers"):
            fit(model(), swapped)
    odd = Profile.enroll(model(), swapped, allow_mismatch=True)
    assert (odd.enrolled.foreign, profile.enrolled.foreign) == (True, False)


def test_the_mismatch_is_measured_in_the_backgrounds_own_differences():
    rng, person = np.random.default_rng(0), np.arange(10).repeat(20)
    for apart in 0.3, 3:
        people = apart * rng.standard_normal((11, 500))
        background = people[person] + rng.standard_normal((200, 500))
        owner = people[10] + rng.standard_normal((20, 500))
        assert mismatch(owner, background, person) == pytest.approx(1, abs=0.15)
        assert mismatch(owner + np.hypot(1, apart), background, person) > 1.5


def test_no_profile_refuses_its_own_held_out_motion():
    with pytest.raises(NotEnoughEvidenceError, match="would refuse 100% of its owner's own"):
        Profile.enroll(model(), recordings(OWNER), ProfileSettings(false_accept_rate=1e-30))


def test_an_unknown_kind_of_motion_is_no_evidence_until_it_is_added(walker):
    assert not walker.verify([visit(STRANGER, 0)[WALK]])
    for person in OWNER, STRANGER:
        with pytest.raises(NotEnoughEvidenceError, match="does not cover"):
            walker.verify([recordings(person, 1)[UPSTAIRS]])
    wider = walker.add(model(), [recordings(OWNER)[UPSTAIRS]])
    assert wider.verify([recordings(OWNER, 1)[UPSTAIRS]])
    assert not wider.verify([recordings(STRANGER, 1)[UPSTAIRS]])
    assert wider.enrolled_seconds == walker.enrolled_seconds + 12
    assert wider.enrolled.background_covered > walker.enrolled.background_covered + 0.1


def test_unknown_motion_does_not_help_a_little_of_the_owner_to_pass(walker):
    mixed = [Recording(visit(OWNER, 1)[WALK].signal[:300]), *visit(STRANGER, 0)[1:4]]
    with pytest.raises(NotEnoughEvidenceError, match="does not cover"):
        walker.verify(mixed)


def test_a_thief_who_runs_still_sounds_an_alarm(walker):
    def first_alarm(kind):
        blocks = [Block(visit(STRANGER, n)[kind].signal, 99 * n, after_gap=True) for n in (0, 1)]
        return next(Monitor.of(walker).watch(blocks))

    assert (first_alarm(WALK).covered, first_alarm(HURRY).covered) == (True, False)


@pytest.mark.parametrize(
    "alter",
    [
        lambda signal: signal,
        lambda signal: signal[413:700],
        lambda signal: (signal[:-1] + signal[1:]) / 2,
        lambda signal: 1.05 * signal.round(2),
        lambda signal: turned(Recording(signal), IOS).signal,
        lambda signal: np.concatenate(signal[10:1210].reshape(-1, 150, 9)[::-1]),
    ],
    ids=["whole", "part", "resampled", "rounded", "turned", "shuffled"],
)
def test_a_copy_of_the_enrolment_is_no_evidence(profile, alter):
    signal = alter(recordings(OWNER)[WALK].signal)
    with pytest.raises(NotEnoughEvidenceError, match="copy of an enrolment recording"):
        profile.verify([Recording(signal)])
    with pytest.raises(NotEnoughEvidenceError, match="copy of an enrolment recording"):
        list(Monitor.of(profile).watch([Block(signal, 0, after_gap=True)]))


def test_only_what_is_not_copied_is_judged(profile):
    copy = recordings(OWNER)[WALK].signal[:1_200]
    for person in OWNER, STRANGER:
        found = profile.verify([Recording(np.r_[copy, recordings(person, 1)[WALK].signal])])
        assert (found.accepted, found.unused["copied"]) == (person == OWNER, 17)


def test_what_was_added_is_remembered_and_cannot_be_added_again(walker, tmp_path):
    stairs = [visit(OWNER, 0)[UPSTAIRS]]
    walker.write(tmp_path / "p")
    wider = Profile.read(tmp_path / "p").add(model(), stairs)
    for again in stairs, [visit(OWNER, 0)[WALK]]:
        with pytest.raises(NotEnoughEvidenceError, match="copied"):
            wider.add(model(), again)


def test_adding_needs_the_same_model_and_settings(walker):
    more = visit(OWNER, 1)
    with pytest.raises(InputError, match="was made for model"):
        walker.add(replace(model(), weights=-model().weights), more)
    with pytest.raises(InputError, match="only false_accept_rate"):
        walker.add(model(), more, ProfileSettings(classifier="svm"))
    with pytest.raises(InputError, match="format 1"):
        replace(walker, enrolled=None).add(model(), more)


def test_a_full_gallery_is_thinned_with_its_copies():
    def gallery(first):
        source = np.r_[0:400, 0:400:2]
        return Gallery(Located(*[first + source] * 3), source, np.arange(600) < 400)

    both = gallery(0).extended(gallery(400))
    numbers = both.windows.statistics
    assert (both.size, np.sum(numbers[both.recorded] < 400)) == (400, 200)
    assert (numbers[both.recorded][both.source] == numbers).all()


def test_only_an_owner_whom_the_encoder_has_learnt_is_judged_by_it():
    enroller = model().enroller(ProfileSettings())
    own = Gallery.of(Sample.of(windows(OWNER), model().encoder.settings), enroller.space)
    drawn = own.windows.embedding[[0] * len(own.windows)]
    member = replace(own, windows=replace(own.windows, embedding=drawn))
    assert [enroller.fit(found).embedding_share for found in (own, member)] == [0, 0.1]


def test_the_forecast_follows_held_out_refusals_and_the_length_of_the_enrolment(profile):
    def forecast(*scores):
        found = replace(profile.classifier, owner_scores=np.repeat(scores, 100))
        return expected_refusals(found, profile.encoder.settings)

    assert [forecast(1), forecast(1, 1, 1, 1), forecast(0)] == pytest.approx([0.04, 0.015, 1], 0.02)
    assert forecast(0, 1) == pytest.approx(0.512, abs=1e-3)
