"""Settings of the clue join and of SherLock's detector."""

from typing import Literal

from pydantic import Field

from fedauth.settings import Settings


class JoinSettings(Settings):
    """Which clues are joined to which samples."""

    version: float | None = None
    """Moriarty's version. Each is a different app and attack; by default, all together."""
    application: str = "Moriarty"
    """Its name in the Applications table."""
    within: float = Field(10, ge=0, le=1e9)
    """Seconds between a clue and its sample, at most. T4 is sampled every 5 s."""


class DetectorSettings(Settings):
    """The paper gives none of these. The defaults were tuned in the theft experiment."""

    harmonic: Literal["frequency", "amplitude"] = "amplitude"
    """What is taken of each axis's strongest harmonic. Table 3 can be read either way."""
    radius: float = Field(2.5, gt=0)
    """The Mahalanobis distance beyond which an observation is not part of a situation."""
    drift: int = Field(20, ge=4)
    """How many such observations in a row make a new situation."""
    memory: int = Field(500, ge=4)
    """The most recent observations that a situation is a model of."""
    variance: float = Field(1, gt=0, le=1)
    """The share of a situation's variance that its components must explain."""
    transitions: int = Field(12, ge=1)
    """How many transition probabilities are averaged."""
