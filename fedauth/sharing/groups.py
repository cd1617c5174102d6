"""Whose updates a sum may hold.

The chain shows who took part in each round. If a sum held just those, its changes would link each
person to her identity. So devices are summed in fixed groups, and nothing may tell a group's
members apart: a sum holds one update of each, and all were trained on the same model. The model
therefore stands still until enough groups are complete.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

PATIENCE = 8  # updates of each of the others, after which a group stops waiting for a member
_TURNED = 2  # refusals in a row, after which it does too

Updates = dict[str, int]
"""One update for each of some devices, by its round."""


@dataclass(frozen=True)
class Groups:
    """All of this follows from the verdicts, which are public."""

    members: Sequence[Sequence[str]] = ()
    waiting: Updates = field(default_factory=dict)
    """Each device's first paid update of the present model."""
    missed: Mapping[str, int] = field(default_factory=dict)
    """For every device that has been paid, the updates of its group since its own last one."""
    refused: Mapping[str, int] = field(default_factory=dict)
    """How many of such a device's updates in a row have been refused, where any have."""

    def after(self, number: int, valid: Mapping[str, bool], size: int) -> tuple[Updates, Self]:
        """Take in a round's verdicts, and return what its sum holds.

        There is one if half of the members who wait are in complete groups. The others' updates
        are then dropped, since the model moves on.
        """
        paid = [name for name in sorted(valid) if valid[name]]
        groups = self._counting(valid)._regrouped(size)
        waiting = dict(sorted((dict.fromkeys(paid, number) | self.waiting).items()))
        present = [name for group in groups.members for name in group if name in waiting]
        ready = [name for group in groups.members if waiting.keys() >= {*group} for name in group]
        # The contract lets no round in which nobody is paid change the model.
        if paid and ready and 2 * len(ready) >= len(present):
            return {name: waiting[name] for name in sorted(ready)}, replace(groups, waiting={})
        return {}, replace(groups, waiting=waiting)

    def awaited(self) -> list[str]:
        """Return the members for whom others of their groups are waiting."""
        begun = (group for group in self.members if not self.waiting.keys().isdisjoint(group))
        return [name for group in begun for name in group if name not in self.waiting]

    def divide(self, devices: Collection[str]) -> list[list[str]]:
        """Return some devices group by group, with each of those that have none alone."""
        parts = [[name for name in group if name in devices] for group in self.members]
        alone = {*devices}.difference(*parts)
        return sorted([*filter(None, parts), *([name] for name in alone)])

    def _counting(self, valid: Mapping[str, bool]) -> Self:
        missed = {**self.missed}
        for group in self.members:
            paid = sum(valid.get(name, False) for name in group)
            missed |= {name: missed[name] + paid for name in group}
        missed |= {name: 0 for name in sorted(valid) if valid[name]}
        refused = {name: count for name, count in self.refused.items() if name not in valid}
        refused |= {n: self.refused.get(n, 0) + 1 for n in missed if not valid.get(n, True)}
        return replace(self, missed=missed, refused=refused)

    def _regrouped(self, size: int) -> Self:
        """A newcomer never joins a group that has been summed without it, or the difference would
        be hers. A group is broken up only if a member is gone."""
        gone = {name for name, count in self.refused.items() if count >= _TURNED}
        for group in self.members:
            gone |= {name for name in group if self.missed[name] > PATIENCE * (len(group) - 1)}
        kept = [[*group] for group in self.members if gone.isdisjoint(group)]
        missed = {name: count for name, count in self.missed.items() if name not in gone}
        free = sorted({*missed}.difference(*kept), key=_lot)
        count = len(free) // size
        if kept and not count:
            min(kept, key=len).extend(sorted({*free} & {n for g in self.members for n in g}))
        members = kept + [free[start::count] for start in range(count)]
        refused = {name: count for name, count in self.refused.items() if name not in gone}
        return replace(self, members=members, missed=missed, refused=refused)


def _lot(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()
