"""Enrolment, two-factor login and revocation."""

import hmac

import numpy as np
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from fedauth.arrays import Floats
from fedauth.errors import FedauthError, InputError, NotEnoughEvidenceError, SignatureError
from fedauth.pulse.account import Account
from fedauth.pulse.augmentation import enrolment_rows
from fedauth.pulse.matching import MATCHERS, Matcher
from fedauth.pulse.request import Request
from fedauth.pulse.store import State, Store
from fedauth.pulse.transform import Key, choose_salt
from fedauth.pulse.windows import WINDOW_SECONDS

FEWEST_WINDOWS = 4
SHORTEST_PASSCODE = 4


class RejectedError(FedauthError):
    """A login failed. Every cause gets the same words: even a lock would hint at the factor."""

    exit_status = 1

    def __init__(self) -> None:
        super().__init__("the passcode or the pulse is wrong, or the account is locked")


def check_enrolment(name: str, passcode: str, features: Floats) -> None:
    """Raise unless a person can be enrolled with these."""
    if len(features) < FEWEST_WINDOWS:
        raise NotEnoughEvidenceError(
            f"not enough evidence: {len(features) * WINDOW_SECONDS} s of usable pulse; enrolment "
            f"needs {FEWEST_WINDOWS * WINDOW_SECONDS} s, and several minutes work much better"
        )
    if not (name.strip() and name.isprintable()):
        raise InputError(f"the name {name!r} is empty or holds characters that cannot be printed")
    if len(passcode) < SHORTEST_PASSCODE:
        raise InputError(f"the passcode needs at least {SHORTEST_PASSCODE} characters")


class Verifier:
    """A store, opened. Any number of processes may have the same one open."""

    def __init__(self, store: Store, password: str) -> None:
        self._store = store
        self.settings = store.read().settings
        self._secret = store.secret(password)
        self._matchers: dict[tuple[str, ...], Matcher] = {}

    def key(self, name: str) -> Key:
        """Return the key that belongs on `name`'s device."""
        return self._key(self._store.read().account(name))

    def enroll(self, name: str, passcode: str, features: Floats) -> Key:
        """Store the templates of (windows, features), and return the new key."""
        check_enrolment(name, passcode, features)
        rng = np.random.default_rng()
        rows = enrolment_rows(features, self.settings.augmented_copies, rng)
        with self._store.editing() as state:
            if name in state.accounts:
                raise InputError(f"{name!r} is already enrolled; revoke first to enrol again")
            retired = [bytes.fromhex(salt) for salt in state.retired.get(name, [])]
            salt = choose_salt(self._secret, features, retired, rng)
            key = Key.derive(self._secret, salt)
            passcode_hash = self._hash(passcode, salt.hex())
            state.accounts[name] = Account(salt.hex(), passcode_hash, key.protect(rows), len(rows))
        return key

    def revoke(self, name: str) -> None:
        """Delete `name`'s templates and passcode, and retire their key."""
        with self._store.editing() as state:
            state.retired.setdefault(name, []).append(state.account(name).salt)
            del state.accounts[name]
        self._matchers.clear()

    def refit(self) -> None:
        """Fit every model now, on all that logins have added since they were last fitted."""
        self._matchers.clear()
        if (state := self._store.read()).accounts:
            self._matcher(state)

    def verify(self, request: Request, *, now: float) -> int:
        """Log in, or raise. Return how many attempts since the last login had both factors wrong.

        Both factors are always checked, and the attempt is on disk before anything is answered.
        """
        with self._store.editing() as state:
            account = state.account(request.name)
            key = self._key(account)
            claim = request.open(key)
            if any(len(row) != account.templates.shape[1] for row in claim.templates):
                raise SignatureError("the request holds other features than this store uses")
            account.admit(
                request.nonce, claim.time, now=now, lifetime=self.settings.request_seconds
            )

            templates, matcher = np.array(claim.templates), self._matcher(state)
            scores = matcher.score(request.name, key.align(templates))
            pulse_matched = bool(np.median(scores) >= self.settings.threshold)
            passcode_matched = hmac.compare_digest(
                self._hash(claim.passcode, account.salt), account.passcode_hash
            )
            warnings = account.warnings
            accepted = pulse_matched and passcode_matched and not account.is_locked(self.settings)
            if accepted:
                # The median forgives a few windows, which could be somebody else's.
                account.record_login(templates[scores >= self.settings.threshold])
            else:
                account.record_failure(
                    pulse_matched=pulse_matched, passcode_matched=passcode_matched
                )
        if not accepted:
            raise RejectedError
        matcher.update(request.name, key.align(account.templates))
        return warnings

    def _matcher(self, state: State) -> Matcher:
        """Return the models, refitted if anyone has been enrolled or revoked in any process."""
        roster = tuple(account.salt for account in state.accounts.values())
        if roster not in self._matchers:
            gallery = {
                name: self._key(account).align(account.templates)
                for name, account in state.accounts.items()
            }
            self._matchers = {roster: MATCHERS[self.settings.classifier](gallery)}
        return self._matchers[roster]

    def _key(self, account: Account) -> Key:
        return Key.derive(self._secret, bytes.fromhex(account.salt))

    def _hash(self, passcode: str, salt: str) -> str:
        """Argon2id, keyed with the store's secret: no hash alone can protect a four-digit code."""
        hasher = Argon2id(
            salt=bytes.fromhex(salt),
            length=32,
            iterations=2,
            lanes=1,
            memory_cost=19 * 1024,  # KiB
            secret=self._secret,
        )
        return hasher.derive(passcode.encode()).hex()
