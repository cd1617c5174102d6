"""The settings of a store. They are fixed at its first enrolment, as templates depend on them."""

from typing import Literal

from pydantic import Field

from fedauth.settings import Settings


class PulseSettings(Settings):
    features: Literal["contour", "geometric", "median-beat"] = "contour"
    classifier: Literal["kernel", "forest"] = "kernel"
    augmented_copies: int = Field(default=0, ge=0, le=10)
    """Altered copies that enrolment adds to each window."""
    remove_artifacts: bool = False
    threshold: float = 0.0
    """The lowest score that is accepted."""

    pulse_attempts: int = Field(default=5, ge=1)
    """Logins with the wrong pulse that lock an account."""
    passcode_attempts: int = Field(default=10, ge=1)
    """Logins with the right pulse but the wrong passcode that lock an account."""
    request_seconds: float = Field(default=30, gt=0)
    """How far a request's time may be from the verifier's."""


METHODS = {
    "default": PulseSettings(),
    "paper": PulseSettings(features="geometric", classifier="forest", augmented_copies=5),
    "baseline": PulseSettings(features="median-beat"),
}
