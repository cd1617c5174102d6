"""Work that waits for a worker, dealt so that nodes repeat as little preparation as they can."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable


class Backlog[Item]:
    """Items of one kind share preparation, which stays on the node that did it.

    So a node keeps to the kinds that it knows, then takes one that no node has begun, and only
    then helps with the kind that has most left. Otherwise items keep their order.
    """

    def __init__(self, items: Iterable[Item], kind_of: Callable[[Item], Hashable]) -> None:
        self._kind_of = kind_of
        self._waiting = defaultdict[Hashable, deque[Item]](deque)
        self._nodes = defaultdict[Hashable, set[str]](set)
        for item in items:
            self._waiting[kind_of(item)].append(item)

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def take(self, node: str) -> Item:
        def preference(kind: Hashable) -> tuple[int, float]:
            if node in (begun := self._nodes[kind]):
                return 2, 0
            return (0, len(self._waiting[kind]) / len(begun)) if begun else (1, 0)

        kind = max(self._waiting, key=preference)
        self._nodes[kind].add(node)
        item = self._waiting[kind].popleft()
        if not self._waiting[kind]:
            del self._waiting[kind]
        return item

    def put_back(self, item: Item) -> None:
        self._waiting[self._kind_of(item)].appendleft(item)
