"""What a round's verdicts come to on the chain."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fedauth.federation.defenses import Verdict
from fedauth.federation.intake import Submission
from fedauth.ledger.records import Approval, Record
from fedauth.ledger.rewards import Graded, RewardRule, weigh
from fedauth.ledger.terms import Terms
from fedauth.sharing.groups import Groups, Updates


@dataclass(frozen=True)
class Ruling:
    records: list[Record]
    reasons: list[str]
    """One for each record."""
    released: Updates = field(default_factory=dict)
    """Where sums are over groups: the updates that are in this one."""
    approval: Approval | None = None
    groups: Groups = field(default_factory=Groups)
    """The trustees', after this round."""


def records_of(
    submissions: Mapping[str, Submission],
    verdicts: Mapping[str, Verdict],
    trust: Mapping[str, float],
    rule: RewardRule,
    terms: Terms,
) -> tuple[list[Record], list[str]]:
    """Return the records in the order of their senders, with their weights, and the reasons."""
    ordered = [
        (n, v if rule.reads_grades else replace(v, grade=0)) for n, v in sorted(verdicts.items())
    ]
    valid = {name: Graded(v.grade, trust[name]) for name, v in ordered if v.valid}
    weights = dict(zip(valid, weigh(rule, [*valid.values()], terms), strict=True))
    records = [
        Record(
            submissions[name].claim,
            submissions[name].signature,
            verdict.recorded_mae,
            bool(verdict.valid),
            verdict.grade,
            weights.get(name, 0),
        )
        for name, verdict in ordered
    ]
    return records, [verdict.reason for _, verdict in ordered]
