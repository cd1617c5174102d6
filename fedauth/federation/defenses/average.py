"""Plain federated averaging (McMahan et al., 2017), with and without the paper's own gate."""

from pydantic import Field

from fedauth.federation.defenses.base import Defense, Outcome, Round, Verdict


class Average(Defense):
    """No defense. Every device weighs the same: none is asked how much data it has."""

    def aggregate(self, round: Round) -> Outcome:
        return Outcome(round.mean())


class MaeThreshold(Defense):
    """Xiong et al.'s rule as written: a local model is valid if its MAE is under a constant."""

    threshold: float = Field(0.05, gt=0)

    def aggregate(self, round: Round) -> Outcome:
        errors = round.each(lambda update, sender, _: round.exam.mae(update, sender))
        verdicts = [
            Verdict(True, mae=mae) if mae <= self.threshold else Verdict(False, "high MAE", mae)
            for mae in errors
        ]
        return Outcome(round.mean([verdict.valid for verdict in verdicts]), verdicts)
