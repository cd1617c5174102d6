"""What an experiment varied, and what the words in its tables and figures mean."""

from collections.abc import Sequence

from fedauth.experiments.analysis import PAY, Analysis
from fedauth.experiments.style import Style
from fedauth.pages import Table

_MOST_VALUES = 30  # of a setting
_DEFENSES = {
    "poq": "fedauth's defense, the quality gate. It checks each update against the data of the "
    "requester, who pays for the model",
    "none": "As a defense, plain averaging: every update counts, and is paid",
    "oracle": "A defense that is told who attacks, and leaves them out. It is the yardstick",
}
_LOSS = (
    "How much worse a result is than the oracle's on the same seed: what the attack cost. "
    "For a rate, in percentage points. Lower is better"
)


def design(analysis: Analysis, style: Style) -> Table:
    """Return the values that each setting takes."""
    rows = []
    for axis in *analysis.axes, "seed":
        values = analysis.cells[axis].unique(maintain_order=True)
        words = [f"{v:.0%}" if axis == "attackers" else style.label(v) for v in values]
        rows.append((style.label(axis), _listed(words)))
    return Table(["Setting", "Values"], rows, text={0, 1})


def terms(analysis: Analysis, style: Style) -> Table:
    """Return the meaning of each main measure and each yardstick that the experiment has."""
    defenses = set(analysis.cells["defense"])
    rows = [
        (style.label(metric.key, metric.label), metric.explanation)
        for metric in (*analysis.main_metrics, *PAY)
        if metric.key in analysis.measures and analysis.cells[metric.key].count()
    ]
    rows += [(style.label(name), text) for name, text in _DEFENSES.items() if name in defenses]
    if "oracle" in defenses:
        rows.append((style.label("loss", "loss to oracle"), _LOSS))
    return Table(["Term", "Meaning"], rows, text={0, 1})


def _listed(words: Sequence[str]) -> str:
    more = len(words) - _MOST_VALUES
    return ", ".join(words[:_MOST_VALUES]) + f" and {more:,} more" * (more > 0)
