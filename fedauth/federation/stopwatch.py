"""What each stage of a run costs."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import psutil

_SAMPLING = 0.1  # seconds between looks at the memory, in a stage that runs for every reply


@dataclass
class Cost:
    seconds: float = 0
    cpu_seconds: float = 0
    megabytes: float = 0
    """The most that this process held when the stage ended."""


class Stopwatch:
    """Adds up costs by stage, in the order in which the stages first ran."""

    def __init__(self) -> None:
        self.costs: defaultdict[str, Cost] = defaultdict(Cost)
        self._process = psutil.Process()
        self._sampled: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        cost, wall, cpu = self.costs[name], time.perf_counter(), time.process_time()
        yield
        cost.seconds += time.perf_counter() - wall
        cost.cpu_seconds += time.process_time() - cpu
        if wall - self._sampled.get(name, -math.inf) > _SAMPLING:
            self._sampled[name] = wall
            cost.megabytes = max(cost.megabytes, self._process.memory_info().rss / 1e6)

    def awaiting[Item](self, name: str, items: Iterable[Item]) -> Iterator[Item]:
        """Pass a stream on, and count the time spent waiting for it as a stage."""
        stream = iter(items)
        while True:
            with self.stage(name):
                arrived = [*islice(stream, 1)]
            if not arrived:
                return
            yield from arrived
