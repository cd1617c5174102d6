"""One enrolled person: their templates, their failed attempts and the requests already used."""

from dataclasses import dataclass, field

import numpy as np

from fedauth.arrays import Floats
from fedauth.errors import SignatureError
from fedauth.pulse.settings import PulseSettings

MOST_RECENT = 60
"""Templates from logins that are kept. Those from enrolment are never displaced."""

_LEARNED_PER_LOGIN = 4


@dataclass
class Account:
    salt: str
    """Hex. With the store's secret it gives the key, and it salts the passcode."""
    passcode_hash: str
    templates: Floats
    enrolled: int
    """How many of the templates come from enrolment."""
    pulse_failures: int = 0
    passcode_failures: int = 0
    warnings: int = 0
    """Attempts since the last login that had both factors wrong."""
    used_requests: dict[str, float] = field(default_factory=dict)

    def is_locked(self, settings: PulseSettings) -> bool:
        return (
            self.pulse_failures >= settings.pulse_attempts
            or self.passcode_failures >= settings.passcode_attempts
        )

    def admit(self, nonce: bytes, time: float, *, now: float, lifetime: float) -> None:
        """Use up an authentic request, or raise if it is stale or already used."""
        # Counting from the newest request too keeps a clock set back from reviving old ones.
        oldest = max([now, *self.used_requests.values()]) - lifetime
        if not oldest <= time <= now + lifetime:
            raise SignatureError(
                f"the request is stale: its time must be within {lifetime:g} s of the "
                "verifier's; check both clocks and make a new one"
            )
        if nonce.hex() in self.used_requests:
            raise SignatureError("the request was already used; make a new one")
        recent = {used: at for used, at in self.used_requests.items() if at >= oldest}
        self.used_requests = recent | {nonce.hex(): time}

    def record_failure(self, *, pulse_matched: bool, passcode_matched: bool) -> None:
        """Count a failure as section 5.4.4 does: a forgotten passcode gets more patience."""
        if pulse_matched:
            self.passcode_failures += 1
        else:
            self.pulse_failures += 1
            self.warnings += not passcode_matched

    def record_login(self, templates: Floats) -> None:
        """Forget the failures, and learn from the templates that are not held already."""
        self.pulse_failures = self.passcode_failures = self.warnings = 0
        fresh = [
            row
            for row in templates[-_LEARNED_PER_LOGIN:]
            if np.abs(self.templates - row).max(axis=1).min() > 1e-9
        ]
        recent = np.vstack([self.templates[self.enrolled :], *fresh])[-MOST_RECENT:]
        self.templates = np.vstack([self.templates[: self.enrolled], recent])
