"""The best that any defense could do."""

from fedauth.federation.defenses import ProofOfQuality, Round, Verdict


class Oracle(ProofOfQuality):
    """Is told who attacks, and leaves them out. It averages the rest exactly as the gate does."""

    attackers: frozenset[str] = frozenset()

    def judge(self, round: Round) -> list[Verdict]:
        return [
            Verdict(False, "attacker") if sender in self.attackers else Verdict(True)
            for sender in round.senders
        ]
