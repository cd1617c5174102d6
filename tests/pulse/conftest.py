import functools

import pytest

from fedauth.identity import vault
from fedauth.pulse.settings import PulseSettings
from fedauth.pulse.windows import gather_evidence
from tests.pulse import synthetic


@pytest.fixture(autouse=True)
def quick_passwords(monkeypatch):
    monkeypatch.setattr(vault, "SCRYPT_COST", 2**4)


@pytest.fixture(scope="session")
def features():
    """The default features of a synthetic pulse: `features("ada", 80, take=1)`."""

    @functools.cache
    def measure(person, seconds=8, *, take=0):
        recording = synthetic.pulse(person, seconds, take=take)
        return gather_evidence(recording, PulseSettings()).features

    return measure
