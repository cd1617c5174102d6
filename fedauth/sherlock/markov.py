"""A Markov chain that grows with its states (Dunham, Meng and Huang, "Extensible Markov Model")."""

from collections import Counter


class MarkovChain:
    """Counts transitions. A state exists from the first time that it is seen."""

    def __init__(self) -> None:
        self._transitions: Counter[tuple[int, int]] = Counter()
        self._departures: Counter[int] = Counter()

    def count(self, source: int, target: int) -> None:
        self._transitions[source, target] += 1
        self._departures[source] += 1

    def probability(self, source: int, target: int) -> float:
        """Return the share of departures from `source` that led to `target`; 0 if none did."""
        return self._transitions[source, target] / (self._departures[source] or 1)
