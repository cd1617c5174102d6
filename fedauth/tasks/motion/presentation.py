"""How the motion task's results are shown."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from fedauth.tasks.presentation import Metric, Presentation

if TYPE_CHECKING:
    import polars as pl

    from fedauth.pages import Chart


class _MotionPresentation(Presentation):
    def notes(self, summary: Mapping[str, Any]) -> list[str]:
        if not (count := summary.get("owners_with_one_visit")):
            return []
        return [
            f"{count} of the {summary['owners_tested']} owners have only one recording, which was "
            "split in time. Expect more errors on another day."
        ]

    def reasons(self) -> dict[str, str]:
        return {
            "no work": "It does not train the model to recognise its own owner",
            "trains for another device": "It passes its motion off as another owner's",
            "noise": "It was trained on noise, not on real motion",
            "public data": "It was trained on the public recordings",
            "bad code": "The device's secret training target is malformed",
            "changed code": "The device changed its secret training target",
            "another device's code": "The device took another's secret training target",
        }

    def charts(self, summary: Mapping[str, Any], tradeoff: pl.DataFrame) -> list[Chart]:
        from matplotlib.ticker import PercentFormatter

        from fedauth.pages import BLUE, ORANGE, Chart, chart

        if tradeoff.is_empty():
            return []
        figure, axes = chart("Other people accepted", "Owners refused")
        axes.semilogx(tradeoff["false_accept_rate"], tradeoff["false_reject_rate"], color=BLUE)
        chosen = max(1 - summary["tnr"], tradeoff["false_accept_rate"][0]), 1 - summary["tpr"]
        axes.plot(*chosen, "o", color=ORANGE, label="at the thresholds that enrolment chose")
        figure.legend(loc="outside upper right", frameon=False, fontsize=8)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        caption = (
            "A stricter threshold lets fewer other people in, and refuses the owner more often. "
            "Each decision is on 3 s of motion. Lower left is better."
        )
        return [Chart("Error trade-off", caption, figure)]


_detail = partial(Metric, detail=True)

PRESENTATION = _MotionPresentation(
    metrics=(
        Metric(
            key="eer",
            label="equal error rate",
            meaning="Errors on 3 s, where false accepts equal false rejects",
        ),
        Metric(
            key="tpr_15s",
            label="owners accepted on 15 s",
            meaning="How often a phone recognises its owner's motion",
            higher_is_better=True,
        ),
        Metric(
            key="far_strangers_15s",
            label="strangers accepted on 15 s",
            meaning="How often it lets in someone new to the model",
        ),
        Metric(
            key="attacker_acceptance",
            label="attackers accepted on 3 s",
            meaning="How often a victim's phone lets her attacker in",
            of_attack=True,
        ),
        _detail(
            key="eer_strangers",
            label="equal error rate against strangers",
            meaning="Against people whom the model has never seen, such as a thief",
            curve=True,
        ),
        _detail(
            key="eer_encoder",
            label="equal error rate of the encoder alone",
            meaning="The encoder is the model that the devices train together. A profile adds "
            "statistics that no attacker can poison, so damage shows best without them",
            compared=True,
        ),
        _detail(
            key="tpr",
            label="owners accepted on 3 s",
            meaning="How often a phone recognises its owner's motion",
            higher_is_better=True,
        ),
        _detail(
            key="tnr",
            label="other people refused on 3 s",
            meaning="How often it refuses other owners and strangers",
            higher_is_better=True,
        ),
        _detail(
            key="balanced_accuracy",
            label="balanced accuracy",
            meaning="The mean of owners accepted and other people refused, on 3 s",
            higher_is_better=True,
        ),
        _detail(
            key="frr_15s",
            label="owners refused on 15 s",
            meaning="How often a phone takes its owner for someone else",
        ),
        _detail(
            key="undecided_15s",
            label="owners undecided on 15 s",
            meaning="How often she moves in a way that her profile has not seen",
        ),
        _detail(
            key="eer_late_joiners",
            label="equal error rate of newcomers",
            meaning="For owners who enrol after the training, and took no part in it",
        ),
    ),
    method="Each honest owner enrols a profile on her earlier recordings, which is tested on "
    "everyone's later ones. Figures are means over the owners.",
)
