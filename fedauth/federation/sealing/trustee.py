"""One of the two parties, beside the requester, that hold shares of every update.

A trustee knows nothing of the model. It runs the circuit that it is sent, within what the task's
terms let the requester open, and takes nothing else on trust: the chain says which round is open,
whose keys count, and what has been paid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from fedauth.errors import NotReadyError, RefusedError, SignatureError
from fedauth.federation.defenses import Verdict
from fedauth.federation.intake import Submission
from fedauth.federation.ruling import Ruling, records_of
from fedauth.federation.sealing.custody import Custody, Holdings
from fedauth.federation.sealing.encoding import Frame
from fedauth.federation.sealing.grading import (
    CHANGED_CODE,
    INCONSISTENT,
    WRAPS,
    Grading,
    batches,
    evidence_of,
)
from fedauth.federation.sealing.keys import TrusteeKey
from fedauth.federation.sealing.measurer import MeasuredUpdate, Measurer, Sent
from fedauth.federation.sealing.register import Register, Sender
from fedauth.federation.steady import steadily
from fedauth.ledger.records import Approval, approve, verify_claim
from fedauth.ledger.rewards import RewardRule
from fedauth.ledger.terms import ONE
from fedauth.ledger.view import LedgerView
from fedauth.parallel import in_parallel
from fedauth.sharing import ranges, sums
from fedauth.sharing.circuit import Circuit, Output, Table
from fedauth.sharing.ring import Ring, subkey
from fedauth.sharing.shares import FIRST, expand, share_of_table
from fedauth.sharing.shuffle import conceal
from fedauth.workers import Workers

OWN_TESTS = {
    INCONSISTENT: Output((), limit=0),
    WRAPS: Output((), limit=ranges.LIMIT),
    CHANGED_CODE: Output((), limit=0),
}
"""What the trustees add to every row. An honest device passes them all, so they show nothing."""


@dataclass
class _Round:
    number: int
    measurer: Measurer
    submissions: dict[str, Submission]
    trust: dict[str, float]
    register: Register
    batches: list[list[str]]
    """Those that are left."""
    measured: list[MeasuredUpdate] = field(default_factory=list)
    """Of the first of them."""
    opened: list[list[Sender]] = field(default_factory=list)
    """The senders of each batch's rows."""
    seeds: dict[str, bytes] = field(default_factory=dict)

    def sender(self, identity: str, measured: MeasuredUpdate) -> Sender:
        account = self.submissions[identity].claim.account
        return Sender(identity, account, self.trust[identity], measured.fingerprint)


class Trustee:
    """The requester calls `begin`; `measure` and `open` for each batch; `rule`; then `release`."""

    def __init__(
        self,
        key: TrusteeKey,
        ledger: LedgerView,
        rule: RewardRule,
        folder: Path,
        *,
        workers: int | Workers = 1,
    ) -> None:
        self._key, self._ledger, self._rule = key, ledger, rule
        self._workers = Workers.of(workers)
        self._party, self._joint = key.seat(ledger)
        self._custody = Custody(folder, ledger.domain)
        self._round: _Round | None = None

    def begin(
        self, number: int, frame: Frame, circuit: Circuit, submissions: Sequence[Submission]
    ) -> None:
        """Fix the open round's updates and its circuit. After a crash, it may begin again."""
        self._round, ledger = None, self._ledger
        found, devices = steadily(
            ledger.chain, lambda: (ledger.status().open_round, ledger.eligible())
        )
        if not found or found[0] != number:
            raise NotReadyError(f"round {number} is not open on this trustee's node of the chain")
        by_name = {each.claim.identity: each for each in submissions}
        if len(by_name) < len(submissions) or len(by_name) > ledger.terms.seats:
            raise RefusedError("there are more updates than seats, or two from one device")
        for identity, each in by_name.items():
            device = devices.get(identity)
            if not device or device.account != each.claim.account:
                # The chain may have lost its enrolment, which the requester will send again.
                raise NotReadyError(f"the key of {identity} is not active on the chain")
            self._verify(each, found)
        if (bits := circuit.opened_bits(frame.size)) > ledger.terms.opened_bits:
            raise RefusedError(
                f"the circuit opens {bits} bits of an update, and the terms allow "
                f"{ledger.terms.opened_bits}"
            )
        self._custody.fix_circuit(number, circuit.digest())
        measurer = Measurer(
            key=self._key,
            party=self._party,
            domain=ledger.domain,
            frame=frame,
            circuit=circuit,
            range_check=ranges.RangeCheck(frame.size, subkey(self._joint, "range", number)),
            code_seed=subkey(self._joint, "code"),
        )
        self._round = _Round(
            number,
            measurer,
            by_name,
            {identity: devices[identity].trust for identity in by_name},
            self._custody.latest().register,
            batches([*by_name], number),
        )

    def measure(self, shares: Sequence[Sent]) -> None:
        """Measure the batch's next updates."""
        round = self._in_progress()
        names = round.batches[0][len(round.measured) :][: len(shares)]
        if len(names) < len(shares):
            raise RefusedError("there are more shares than the batch has updates left")
        updates = zip((round.submissions[name] for name in names), shares, strict=True)
        round.measured += self._workers.map(round.measurer, updates)

    def open(self, handed: Table) -> Table:
        """Given a share of the requester's part of the batch, return this trustee's, shuffled."""
        round = self._in_progress()
        names, measured, round.measured = round.batches.pop(0), round.measured, []
        if len(measured) != len(names):
            raise RefusedError("a batch is opened only when all of its updates are measured")
        circuit, senders = (
            round.measurer.circuit,
            [*map(round.sender, names, measured, strict=True)],
        )
        part = share_of_table(circuit, [each.holding for each in measured])
        part = {name: values + handed[name] for name, values in part.items()}
        part |= {name: np.stack([m.tests[name] for m in measured]) for name in measured[0].tests}
        changes = np.array([*map(round.register.code_change, senders)], np.uint64)
        part[CHANGED_CODE] = np.column_stack([changes, -changes])
        hashes = (round.submissions[name].claim.update_hash for name in names)
        seed = subkey(self._joint, "shuffle", round.number, *hashes)
        outputs = {**circuit.outputs, **OWN_TESTS}
        sent, order = conceal(part, outputs, seed, first=self._party == FIRST)
        round.opened.append([senders[row] for row in order])
        round.seeds |= zip(names, (each.seed for each in measured), strict=True)
        return sent

    def rule(self, gradings: Sequence[Grading]) -> Ruling:
        """Put the names back on the grades, and sign the round's records."""
        round, ledger, verdicts = self._in_progress(), self._ledger, dict[str, Verdict]()
        if round.batches or [*map(len, round.opened)] != [len(each.grades) for each in gradings]:
            raise RefusedError("every row of the round needs one grade")
        number, register = round.number, round.register
        for senders, grading in zip(round.opened, gradings, strict=True):
            found, register = register.rule(number, senders, grading)
            verdicts |= found
        records, reasons = records_of(
            round.submissions, verdicts, round.trust, self._rule, ledger.terms
        )
        released, register = register.release(number, verdicts, ledger.terms.group)
        earlier, needed = self._custody.latest().seeds, released or register.groups.waiting
        seeds = {n: (round.seeds if needed[n] == number else earlier)[n] for n in sorted(needed)}
        holdings = Holdings(number, round.measurer.frame, register, released, seeds)
        self._custody.promise(records, holdings)
        evidence = evidence_of(gradings)
        signature = approve(number, records, evidence, ledger.domain, self._key.wallet)
        return Ruling(records, reasons, released, Approval(evidence, (signature,)), register.groups)

    def release(self, number: int) -> Ring:
        """Once all of a ruling's records are final on the chain, return this half of its sum."""
        paid = self._ledger.entries(number, final=True)
        held, self._round = self._custody.redeem(number, paid), None
        first, size = self._party == FIRST, held.frame.summed_size
        seeds = held.seeds.values() if first and held.released else ()
        shares = in_parallel(partial(expand, size=held.frame.size), seeds, self._workers.count)
        total = sums.add(shares, size)
        half = sums.masked(total, subkey(self._joint, "sum", number), first=first)
        spread = self._ledger.terms.noise / ONE if held.released else 0
        return half + sums.noise(size, spread, self._key.secret(self._ledger, "noise", number))

    def _in_progress(self) -> _Round:
        if not self._round:
            raise NotReadyError("this trustee has no round in progress")
        return self._round

    def _verify(self, submission: Submission, open_round: tuple[int, bytes]) -> None:
        claim, envelope = submission.claim, submission.envelope
        try:
            verify_claim(claim, self._ledger.domain, submission.signature)
            if not envelope or envelope.update_hash != claim.update_hash:
                raise SignatureError("it is not the one that was claimed")
            envelope.verify(claim)
        except SignatureError as error:
            raise RefusedError(f"the envelope of {claim.identity}: {error}") from None
        if (claim.round, claim.parent_hash) != open_round:
            raise RefusedError(f"the update of {claim.identity} is for another round or model")
