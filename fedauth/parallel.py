"""Work on every core, in order, with few results waiting."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from joblib import cpu_count

Progress = Callable[[str, int, int], None]
"""Is told a stage's name, how much of it is done, and out of how much."""


def unwatched(stage: str, done: int, total: int) -> None:
    """The `Progress` of work that nobody watches."""


def cores() -> int:
    """Return how many cores this process may use, within its affinity and its cgroup's quota."""
    return int(cpu_count())


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Like `map`, on threads. It never runs far ahead of its reader, so results can be large."""
    if workers == 1:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
