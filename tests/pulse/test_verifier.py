import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from fedauth.errors import InputError, NotEnoughEvidenceError, SignatureError, StorageError
from fedauth.pulse.account import MOST_RECENT
from fedauth.pulse.request import make_request
from fedauth.pulse.settings import PulseSettings
from fedauth.pulse.store import Store
from fedauth.pulse.verifier import RejectedError, Verifier

PASSCODE = "tulip-417"


@pytest.fixture
def store(tmp_path, features):
    store = Store(tmp_path / "store")
    store.create(PulseSettings(pulse_attempts=2, passcode_attempts=4), "password")
    for name in ("ada", "bob"):
        Verifier(store, "password").enroll(name, PASSCODE, features(name, 80))
    return store


@pytest.fixture
def verifier(store):
    return Verifier(store, "password")


@pytest.fixture
def ask(verifier, features):
    """Make a request for Ada's account, on her device, with anyone's pulse."""

    def make(wearer="ada", passcode=PASSCODE, now=0):
        return make_request("ada", verifier.key("ada"), passcode, features(wearer, take=1), now=now)

    return make


def accepts(verifier, request):
    try:
        verifier.verify(request, now=0)
    except RejectedError:
        return False
    return True


def test_a_login_needs_both_factors(verifier, ask):
    assert not accepts(verifier, ask("bob"))
    assert not accepts(verifier, ask(passcode="guess"))
    assert accepts(verifier, ask())


def test_every_failure_and_a_lock_get_the_same_reply(verifier, ask):
    replies = set()
    for request in (ask(passcode="guess"), ask("eve"), ask("eve", "guess"), ask()):
        with pytest.raises(RejectedError) as failure:
            verifier.verify(request, now=0)
        replies.add(repr(failure.value))
    assert len(replies) == 1


@pytest.mark.parametrize(
    ("wearer", "passcode", "limit"), [("eve", PASSCODE, 2), ("eve", "guess", 2), ("ada", "oops", 4)]
)
def test_attempt_limits_survive_a_restart_and_a_login_resets_them(
    store, ask, wearer, passcode, limit
):
    for failures, still_open in ((limit - 1, True), (limit - 1, True), (limit, False)):
        for _ in range(failures):
            assert not accepts(Verifier(store, "password"), ask(wearer, passcode))
        assert accepts(Verifier(store, "password"), ask()) == still_open


def test_the_owner_is_warned_once_of_an_attempt_with_both_factors_wrong(verifier, ask):
    accepts(verifier, ask("eve", "guess"))
    accepts(verifier, ask("ada", "oops"))
    assert [verifier.verify(ask(), now=0) for _ in range(2)] == [1, 0]


def test_parallel_attempts_are_all_counted(store, ask):
    with ThreadPoolExecutor(4) as pool:
        attempts = [pool.submit(accepts, Verifier(store, "password"), ask("eve")) for _ in range(6)]
    assert not any(attempt.result() for attempt in attempts)
    assert store.read().account("ada").pulse_failures == 6


def test_nothing_is_answered_unless_the_attempt_was_saved(verifier, ask, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    for request in (ask(), ask("eve")):
        with pytest.raises(StorageError):
            verifier.verify(request, now=0)


def test_a_replay_is_refused_even_after_a_restart_or_with_the_clock_set_back(store, verifier, ask):
    request = ask()
    verifier.verify(request, now=0)
    with pytest.raises(SignatureError, match="already used"):
        Verifier(store, "password").verify(request, now=1)
    verifier.verify(ask(now=100), now=100)
    with pytest.raises(SignatureError, match="stale"):
        verifier.verify(request, now=1)


@pytest.mark.parametrize("made", [-31, 31])
def test_a_stale_or_postdated_request_is_refused(verifier, ask, made):
    with pytest.raises(SignatureError, match="stale"):
        verifier.verify(ask(now=made), now=0)


@pytest.mark.parametrize("change", [{"name": "bob"}, {"nonce": bytes(12)}, {"sealed": b"x"}])
def test_an_altered_request_is_refused_and_costs_nobody_an_attempt(store, verifier, ask, change):
    with pytest.raises(SignatureError, match="altered"):
        verifier.verify(dataclasses.replace(ask(), **change), now=0)
    assert not any(account.pulse_failures for account in store.read().accounts.values())


def test_only_logins_add_templates_and_enrolment_is_never_displaced(store, verifier, ask):
    enrolled = store.read().account("ada").templates
    for request in (ask(passcode="oops"), ask("eve")):
        accepts(verifier, request)
    assert len(store.read().account("ada").templates) == 10
    for _ in range(2):
        verifier.verify(ask(), now=0)
    account = store.read().account("ada")
    assert len(account.templates) == 11
    for shift in range(1, 30):
        account.record_login(enrolled + shift)
    assert len(account.templates) == 10 + MOST_RECENT
    assert np.array_equal(account.templates[:10], enrolled)


def test_a_login_does_not_learn_a_strangers_windows_among_the_owners(store, verifier, features):
    mixed = np.vstack([features("ada", 24, take=1), features("eve", take=1)])
    key = verifier.key("ada")
    verifier.verify(make_request("ada", key, PASSCODE, mixed, now=0), now=0)
    np.testing.assert_allclose(store.read().account("ada").templates[10:], key.protect(mixed[:3]))


def test_revoking_ends_the_old_key_and_template_in_every_process(store, verifier, ask, features):
    verifier.verify(ask(), now=0)
    old_request, old_key, old = ask(), verifier.key("ada"), store.read().account("ada").templates
    operator = Verifier(store, "password")
    operator.revoke("ada")
    assert old[0].tobytes() not in (store.folder / "accounts.safetensors").read_bytes()
    with pytest.raises(InputError, match="not enrolled"):
        verifier.verify(old_request, now=0)

    new_key = operator.enroll("ada", PASSCODE, features("ada", 80))
    new = store.read().account("ada").templates
    assert abs(np.corrcoef(old[:10].ravel(), new.ravel())[0, 1]) < 0.1
    with pytest.raises(SignatureError, match="current key"):
        verifier.verify(old_request, now=0)
    old_template = dataclasses.replace(old_key, channel=new_key.channel)
    stolen = make_request("ada", old_template, PASSCODE, features("ada", 80), now=0)
    assert not accepts(verifier, stolen)
    assert accepts(verifier, ask())


def test_the_store_holds_no_feature_passcode_or_key(store, verifier, ask, features):
    request, key = ask(), verifier.key("ada")
    verifier.verify(request, now=0)
    files = [store.folder / name for name in ("secret.json", "accounts.safetensors")]
    stored = b"".join(file.read_bytes() for file in files) + request.sealed
    secrets = [PASSCODE.encode(), key.rotation, key.rotation.hex().encode()]
    values = [value.tobytes() for value in features("ada", 80).ravel()]
    assert not any(secret in stored for secret in secrets + values)
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


@pytest.mark.parametrize(
    ("name", "passcode", "seconds", "error", "cause"),
    [
        ("ada", PASSCODE, 80, InputError, "already enrolled"),
        (" ", PASSCODE, 80, InputError, "name"),
        ("cy", "123", 80, InputError, "at least 4"),
        ("cy", PASSCODE, 24, NotEnoughEvidenceError, "needs 32 s"),
    ],
)
def test_a_refused_enrolment_changes_nothing(
    store, verifier, features, name, passcode, seconds, error, cause
):
    before = (store.folder / "accounts.safetensors").read_bytes()
    with pytest.raises(error, match=cause):
        verifier.enroll(name, passcode, features("cy", seconds))
    assert (store.folder / "accounts.safetensors").read_bytes() == before
