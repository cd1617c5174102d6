"""What a task measures, in the words that reports use. Reading it runs none of the task's code."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from pydantic import Field

from fedauth.settings import Settings

if TYPE_CHECKING:
    import polars as pl

    from fedauth.pages import Chart

DEFAULT_TASK = "motion"
_WITH_FIGURES = {"motion": "fedauth.tasks.motion.presentation:PRESENTATION"}


class Metric(Settings):
    """One number of a run's summary."""

    key: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    label: str
    meaning: str = ""
    """What it counts, in a line, for a reader who is new to the task."""
    higher_is_better: bool = False
    rate: bool = True
    """A fraction, which is shown in percent."""
    compared: bool = False
    """Whether experiments draw it, and pair it with the oracle's. The headline always is."""
    of_attack: bool = False
    """It measures one attack's goal, so only a run under the same attack compares."""
    curve: bool = False
    """Whether it is shown beside the headline, by round and by device."""
    detail: bool = False
    """Whether it is left out of the printed summary, and folded away in the report."""

    @property
    def title(self) -> str:
        return self.label[:1].upper() + self.label[1:]

    @property
    def direction(self) -> str:
        return f"{'Higher' if self.higher_is_better else 'Lower'} is better"

    @property
    def explanation(self) -> str:
        return f"{self.meaning}. {self.direction}" if self.meaning else self.direction

    def show(self, value: float | None, digits: int = 1) -> str:
        if value is None:
            return "n/a"
        return f"{100 * value:.{digits}f}%" if self.rate else f"{value:.4g}"


class Presentation(Settings):
    """A task's metrics. A run's summary keeps a copy."""

    metrics: tuple[Metric, ...] = Field(min_length=1)
    """The first is the headline, by which defenses are ranked."""
    method: str = ""
    """How they are measured, in a sentence."""

    @property
    def headline(self) -> Metric:
        return self.metrics[0]

    @property
    def compared(self) -> list[Metric]:
        return [self.headline, *(metric for metric in self.metrics[1:] if metric.compared)]

    @property
    def curves(self) -> list[Metric]:
        return [self.headline, *(metric for metric in self.metrics[1:] if metric.curve)]

    def notes(self, summary: Mapping[str, Any]) -> list[str]:
        """Return what a reader should know before she trusts a run's figures."""
        return []

    def reasons(self) -> dict[str, str]:
        """Return what each reason means that only this task's gate gives for a refusal."""
        return {}

    def charts(self, summary: Mapping[str, Any], tradeoff: pl.DataFrame) -> list[Chart]:
        """Return the charts that only this task has."""
        return []


def presentation_of(summary: Mapping[str, Any]) -> Presentation:
    """Return the presentation of a run's task. A summary that names none is the default's."""
    if own := _WITH_FIGURES.get(str(summary.get("task", DEFAULT_TASK))):
        return cast(Presentation, resolve_name(own))
    return Presentation.parse(summary.get("presentation", {}))


ATTACK_SUCCESS = Metric(
    key="attack_success",
    label="attack success",
    meaning="Test inputs that get the class that the attack wants",
    compared=True,
    of_attack=True,
    curve=True,
)
