"""Training a round's devices as one batch, which is how a GPU pays off."""

import threading
from collections.abc import Callable, Collection, Sequence

from fedauth.app.client import Trainer
from fedauth.arrays import Floats

BATCH = 320  # devices at a time: the paper's scale in one pass


class Fleet:
    """Answers for every node. The first to ask in a batch trains the whole of it."""

    def __init__(
        self, trainer_of: Callable[[str], Trainer], identities: Collection[str], device: str
    ) -> None:
        self._trainer_of, self._identities, self._device = trainer_of, identities, device
        self._lock = threading.Lock()
        self._number = 0
        self._waiting: dict[str, Floats] = {}

    def train(self, identity: str, parent: Floats, number: int, roster: Sequence[str]) -> Floats:
        """Return the local model that the device's own `Trainer` would, but for rounding."""
        with self._lock:
            if number != self._number:
                self._number, self._waiting = number, {}
            if identity not in self._waiting:
                start = roster.index(identity) // BATCH * BATCH
                batch = [name for name in roster[start:][:BATCH] if name in self._identities]
                course = self._trainer_of(identity).course(parent, number, roster)
                lessons = [self._trainer_of(name).lesson(number) for name in batch]
                models = course.train_together(lessons, self._device)
                self._waiting |= zip(batch, models, strict=True)
            return self._waiting.pop(identity)
