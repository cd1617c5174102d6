"""When a phone records motion, after section 2.2 of both Xiong et al., "Privacy Enhanced Mobile
User Authentication Method Using Motion Sensors", and Zhu et al., "ESPIALCOG".

    asleep --screen on--> idle --another app--> collecting --3 s--> idle

The screen going off leads to `asleep` from anywhere, and discards an unfinished capture. The
policy has no clock of its own: every call says what time it is.
"""

from enum import Enum

from fedauth.signals.channels import RATE
from fedauth.signals.windows import WINDOW

CAPTURE = WINDOW / RATE
"""Seconds in a capture."""
IDLE_RATE = 10
"""Hz. Xiong et al. use 15."""


class State(Enum):
    ASLEEP = "asleep"
    IDLE = "idle"
    COLLECTING = "collecting"


_RATES = {State.ASLEEP: 0, State.IDLE: IDLE_RATE, State.COLLECTING: RATE}


class Collector:
    """One phone's collection policy. Time must not go back."""

    def __init__(self) -> None:
        self.state = State.ASLEEP
        self.captures: list[float] = []
        """The second at which each finished capture began."""
        self.samples = 0.0
        """How many the sensors have been asked for, in any state."""
        self._now = self._began = 0.0
        self._foreground: str | None = None

    @property
    def rate(self) -> int:
        """The rate, in Hz, at which the sensors should run now."""
        return _RATES[self.state]

    def screen_on(self, now: float) -> None:
        self.wait(now)
        if self.state is State.ASLEEP:
            self.state = State.IDLE

    def screen_off(self, now: float) -> None:
        self.wait(now)
        self.state = State.ASLEEP

    def foreground(self, now: float, app: str) -> None:
        """Note which app is in front. A change during a capture does not restart it."""
        self.wait(now)
        if self.state is State.IDLE and app != self._foreground:
            self.state, self._began = State.COLLECTING, now
        self._foreground = app

    def wait(self, now: float) -> None:
        """Let time pass until `now`."""
        if self.state is State.COLLECTING and now >= self._began + CAPTURE:
            self._sample_until(self._began + CAPTURE)
            self.captures.append(self._began)
            self.state = State.IDLE
        self._sample_until(now)

    def _sample_until(self, now: float) -> None:
        self.samples += self.rate * (now - self._now)
        self._now = now
