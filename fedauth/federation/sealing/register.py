"""What is known of each device by name, and how grades become verdicts.

The trustees each keep a register. Where updates are open, the requester does.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self

import numpy as np

from fedauth.federation.defenses import Verdict
from fedauth.federation.gate.crowds import LIKENESSES, Ties, retie, shared
from fedauth.federation.gate.history import refusals
from fedauth.federation.measuring import TAKEN_CODE
from fedauth.federation.sealing.grading import FAULTS, Grading
from fedauth.seeds import derive
from fedauth.sharing.groups import Groups, Updates
from fedauth.sharing.ring import Ring, Stream
from fedauth.storage import Arrays


@dataclass(frozen=True)
class Sender:
    identity: str
    account: str
    trust: float
    fingerprint: int
    """Of the code that it sent, or a trustee's share of that."""


@dataclass(frozen=True)
class Register:
    history: Arrays = field(default_factory=dict)
    codes: Mapping[str, int] = field(default_factory=dict)
    """The fingerprint of each account's first code. A new key brings a new code."""
    since: Mapping[str, int] = field(default_factory=dict)
    """The round in which each account sent that."""
    barred: Sequence[str] = ()
    """Accounts whose code was another's."""
    ties: Ties = field(default_factory=dict)
    groups: Groups = field(default_factory=Groups)

    @classmethod
    def read(cls, arrays: Arrays) -> Self:
        """Return the register in a defense's state. Any other defense has an empty one."""
        if "register" not in arrays:
            return cls()
        history = {name: array for name, array in arrays.items() if name != "register"}
        plain = json.loads(arrays["register"].tobytes())
        return cls(history, **plain | {"groups": Groups(**plain["groups"])})

    def arrays(self) -> Arrays:
        plain = json.dumps({p.name: getattr(self, p.name) for p in fields(self)[1:]}, default=vars)
        return {**self.history, "register": np.frombuffer(plain.encode(), np.uint8)}

    def code_change(self, sender: Sender) -> int:
        """Return zero, or a share of it, unless a device's code has changed."""
        return (sender.fingerprint - self.codes.get(sender.account, sender.fingerprint)) % 2**64

    def rule(
        self, number: int, senders: Sequence[Sender], grading: Grading
    ) -> tuple[dict[str, Verdict], Self]:
        """Return the verdicts on a batch, whose senders are in the order of its rows."""
        known, names = self._with_codes(number, senders, grading), [s.identity for s in senders]
        reasons, history = refusals(self.history, names, grading.grades)
        for row, sender in enumerate(senders):
            reasons[row] = reasons[row] or (TAKEN_CODE if sender.account in known.barred else None)

        def rank(row: int) -> tuple[int, int, float, bytes]:
            """Of copies, the original has least noise, came first, has most trust, or is lucky."""
            sender, luck = senders[row], derive(number, "original", names[row])
            return grading.noise[row], known.since[sender.account], -sender.trust, luck

        ranks = {row: rank(row) for row, reason in enumerate(reasons) if not reason}
        for reason, i, j in grading.alike:
            if i in ranks and j in ranks and reason not in LIKENESSES:
                reasons[max(i, j, key=ranks.__getitem__)] = reason
        judged = [*zip(names, grading.grades, reasons, strict=True)]
        passed = {name for name, grade, _ in judged if not grade.failed}
        ties = retie(self.ties, passed, ((why, names[i], names[j]) for why, i, j in grading.alike))
        grades = shared({name: grade.quality for name, grade, why in judged if not why}, ties)
        verdicts = {
            name: Verdict(False, reason) if reason else Verdict(True, grade=grades[name])
            for name, _, reason in judged
        }
        return verdicts, replace(known, history=history, ties=ties)

    def release(
        self, number: int, verdicts: Mapping[str, Verdict], group: int
    ) -> tuple[Updates, Self]:
        """Return the updates in a round's sum, given all of its verdicts."""
        valid = {name: verdict.valid for name, verdict in verdicts.items()}
        released, groups = self.groups.after(number, valid, group)
        return released, replace(self, groups=groups)

    def _with_codes(self, number: int, senders: Sequence[Sender], grading: Grading) -> Self:
        """Note first codes. Nobody else can know a code before its first update, so the same one
        from the same round is collusion, and from a later round theft."""
        sound = [s for s, g in zip(senders, grading.grades, strict=True) if g.failed not in FAULTS]
        codes = {sender.account: sender.fingerprint for sender in sound} | {**self.codes}
        since = {sender.account: number for sender in sound} | {**self.since}
        barred = {*self.barred}
        for reason, *rows in grading.alike:
            if reason == TAKEN_CODE:
                both = {senders[row].account: since[senders[row].account] for row in rows}
                barred |= {account for account in both if both[account] == max(both.values())}
        return replace(self, codes=codes, since=since, barred=sorted(barred))


def fingerprint(code: Ring, seed: bytes) -> int:
    """Return a secret random sum of a code's values. That of a share is a share of the code's."""
    return int(np.einsum("i,i", code, Stream(seed).take(len(code))))
