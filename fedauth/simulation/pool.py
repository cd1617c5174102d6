"""A worker for each CPU of a Ray cluster. One that dies costs only the item that it had."""

import logging
import secrets
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fedauth import plugins
from fedauth.errors import NodeError
from fedauth.scratch import remove_shared_folder, scratch_folder, shared_folder
from fedauth.simulation import joining
from fedauth.simulation.backlog import Backlog
from fedauth.simulation.shipping import Parcel, Shipped
from fedauth.simulation.worker import Worker
from fedauth.threads import one_thread

type Prepare[Item, Result] = Callable[[Path], Callable[[Item], Result]]
"""Runs once in each worker. From its node's scratch folder to the function that does an item."""

ATTEMPTS = 3  # at an item; then it is taken for what kills its workers
DIED = f"{ATTEMPTS} workers in a row died on it, perhaps for lack of memory"
_LOOK = 1  # seconds between looks at the cluster, for nodes that come and go


@dataclass
class _Member:
    actor: Any
    node: str = ""
    item: int | None = None
    """The index of what it is doing. With none, it is starting or idle."""


class Pool[Item, Result]:
    """Work goes only to workers that have started, so a busy or dead node holds nothing up."""

    def __init__(self, recipe: Callable[[], AbstractContextManager[Any]], most: int) -> None:
        import ray

        self._recipe, self._most = [ray.put(recipe)], most
        self._new_actor = ray.remote(num_cpus=1)(Worker).remote
        self._idle, self._calls = list[_Member](), dict[Any, _Member]()
        self._deaths = 0  # since a worker last answered
        self._hire()

    def __len__(self) -> int:
        return len(self._idle) + len(self._calls)

    def map(
        self, items: Sequence[Item], kind_of: Callable[[Item], Hashable] = lambda item: None
    ) -> Iterator[tuple[Item, Result | None]]:
        """Yield each item with its result as that comes, or with none if its workers all `DIED`.

        Items of one kind keep to one node, as far as that leaves no worker idle.
        """
        import ray

        backlog = Backlog(range(len(items)), lambda index: kind_of(items[index]))
        failures, left = Counter[int](), len(items)

        def assign() -> None:
            while self._idle and backlog:
                member = self._idle.pop()
                member.item = backlog.take(member.node)
                self._calls[member.actor.do.remote(items[member.item])] = member

        while left:
            self._hire()
            assign()
            for call in ray.wait([*self._calls], timeout=_LOOK)[0]:
                member = self._calls.pop(call)
                index, result = member.item, self._collect(call, member)
                if index is None:
                    continue
                failures[index] += result is None
                if result is None and failures[index] < ATTEMPTS:
                    backlog.put_back(index)
                else:
                    left -= 1
                    assign()  # before the reader takes its time
                    yield items[index], result

    def close(self) -> None:
        import ray

        for member in [*self._idle, *self._calls.values()]:
            ray.kill(member.actor)

    def _hire(self) -> None:
        for _ in range(min(self._most, joining.count_cpus()) - len(self)):
            self._start(_Member(self._new_actor()))

    def _start(self, member: _Member) -> None:
        self._calls[member.actor.start.remote(joining.installed_here(), self._recipe)] = member

    def _collect(self, call: Any, member: _Member) -> Any:
        """Return a worker's answer, and make it idle. One that has died gives none."""
        import ray

        try:
            answer = ray.get(call)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            return self._bury(member, error)
        if member.item is None:
            member.node, found = answer
            joining.require_alike(member.node, found)
        member.item, self._deaths = None, 0
        self._idle.append(member)
        return answer

    def _bury(self, member: _Member, cause: Exception) -> None:
        import ray

        ray.kill(member.actor)
        self._deaths += not member.node
        if self._deaths >= ATTEMPTS * (len(self) + 1):
            raise NodeError("Ray's workers die as they start; see the nodes' logs") from cause
        if member.item is not None:
            where = joining.address_of(member.node)
            logging.getLogger(__name__).warning("a worker on %s died; its work is redone", where)
        while self._idle:  # they may have died with it, and would count against the same item
            self._start(self._idle.pop())


@contextmanager
def open_pool[Item, Result](
    prepare: Prepare[Item, Result], settings: Iterable[Mapping[str, Any]], most: int
) -> Iterator[Pool[Item, Result]]:
    """Yield up to `most` workers of the Ray that is open, with the files that `settings` name."""
    place: Callable[[], AbstractContextManager[Path]]
    files = {file for each in settings for file in plugins.sources(each)}
    with ExitStack() as stack:
        if joining.cluster_address():
            secret = secrets.token_hex()
            code = {file: Parcel.of(file.resolve().name, plugins.modules(file)) for file in files}
            place = partial(_on_a_node, secret, code)
            stack.callback(joining.on_every_node, partial(remove_shared_folder, secret))
        else:
            place = partial(_on_this_machine, stack.enter_context(scratch_folder()))
        pool = Pool[Item, Result](partial(_at_work, place, files, Shipped(prepare)), most)
        stack.callback(pool.close)
        yield pool


@contextmanager
def _at_work[Item, Result](
    place: Callable[[], AbstractContextManager[Path]],
    files: Iterable[Path],
    prepare: Shipped[Prepare[Item, Result]],
) -> Iterator[Callable[[Item], Result]]:
    with place() as scratch:
        for file in files:  # first, since `prepare` may hold users' classes
            plugins.claim_neighbours(file)
        work = prepare()(scratch)
        with one_thread():
            yield work


def _on_this_machine(scratch: Path) -> AbstractContextManager[Path]:
    return nullcontext(scratch)


@contextmanager
def _on_a_node(secret: str, code: Mapping[Path, Parcel]) -> Iterator[Path]:
    with shared_folder(secret) as scratch:
        plugins.use_copies({file: parcel.unpack(scratch) for file, parcel in code.items()})
        yield scratch
