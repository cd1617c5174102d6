"""The workers that train, seal and measure a round's updates: threads, or forked processes.

Threads spend much of a round waiting for Python's interpreter lock, so a simulation forks. Its jobs
and their results pass through files with no name, and a pipe only says which one is ready.
"""

import logging
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from itertools import count, islice
from multiprocessing.connection import wait
from tempfile import TemporaryFile, gettempdir
from traceback import format_exc
from typing import IO, Any, Self

from fedauth.errors import FedauthError, StorageError
from fedauth.parallel import in_parallel

_JOBS_EACH = 3  # so that a worker has its next job while this process waits for a core
_WORD = 8  # bytes: one job's number, which a pipe never splits


@dataclass
class Workers:
    """Threads of this process."""

    count: int = 1

    @staticmethod
    def of(workers: int | Workers) -> Workers:
        return Workers(workers) if isinstance(workers, int) else workers

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Like `map`, but never far ahead of its reader. Processes must be able to pickle both."""
        return in_parallel(work, items, self.count)


def open_workers(count: int, *inherited: object) -> AbstractContextManager[Workers]:
    """Return the fastest workers that this system has. `inherited` need not be picklable."""
    forks = count > 1 and sys.platform == "linux"  # elsewhere, torch does not survive a fork
    return Processes(count, inherited) if forks else nullcontext(Workers(count))


class Processes(Workers):
    """Copies of this process as it was when they started. They run one `map` at a time."""

    def __init__(self, count: int, inherited: Sequence[object]) -> None:
        self.count, self._inherited = count, inherited
        self._sent = self._maps = 0
        self._pending, self._finished = set[int](), set[int]()

    def __enter__(self) -> Self:
        with ExitStack() as stack:

            def opened(descriptor: int, mode: str) -> IO[bytes]:
                return stack.enter_context(os.fdopen(descriptor, mode, buffering=0))

            self._work, *self._slots = (
                stack.enter_context(TemporaryFile(buffering=0))
                for _ in range(_JOBS_EACH * self.count + 1)
            )
            self._jobs, self._post = map(opened, os.pipe(), ("rb", "wb"), strict=True)
            self._done, self._report = map(opened, os.pipe(), ("rb", "wb"), strict=True)
            self._lifelines = set[int]()
            for _ in range(self.count):
                lifeline, held = map(opened, os.pipe(), ("rb", "wb"), strict=True)
                if not (child := os.fork()):
                    try:
                        self._serve()
                    finally:
                        os._exit(0)
                held.close()  # so the pipe ends when the worker does
                self._lifelines.add(lifeline.fileno())
                stack.callback(os.waitpid, child, 0)
                stack.callback(os.kill, child, signal.SIGKILL)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        for job in [*self._pending]:  # of a map whose reader gave up
            self._await(job)
        self._maps += 1
        with _writing(self._work) as file:
            _Pickler(file, self._inherited).dump(work)
            file.truncate()
        items = iter(items)
        for job in count(self._sent):
            for item in islice(items, len(self._slots) - len(self._pending)):
                self._put(self._sent, (self._maps, item))
                self._post.write(self._sent.to_bytes(_WORD))
                self._pending.add(self._sent)
                self._sent += 1
            if not self._pending:
                return
            self._await(job)
            result, error = self._get(job)
            if error:
                raise error
            yield result

    def _await(self, job: int) -> None:
        while job not in self._finished:
            if self._lifelines.intersection(wait([self._done.fileno(), *self._lifelines])):
                raise FedauthError(
                    "a worker process died, perhaps for lack of memory; carry on with --resume, "
                    "and fewer workers"
                )
            self._finished.add(int.from_bytes(self._done.read(_WORD)))
        self._finished.remove(job)
        self._pending.remove(job)

    def _serve(self) -> None:
        """Work until the parent closes its end of the pipe, as even a kill makes it do."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self._post.close()
        # The parent's streams and handlers may draw progress bars, under a lock that was held.
        sys.stdout, sys.stderr = (os.fdopen(n, "w", buffering=1, closefd=False) for n in (1, 2))
        logging.getLogger("fedauth").handlers.clear()
        known, work = 0, None
        while word := self._jobs.read(_WORD):
            job = int.from_bytes(word)
            try:
                number, item = self._get(job)
                if number != known:
                    size = os.fstat(shared := self._work.fileno()).st_size
                    file = BytesIO(os.pread(shared, size, 0))
                    known, work = number, _Unpickler(file, self._inherited).load()
                assert work
                self._put(job, (work(item), None))
            except Exception as error:
                error.add_note(format_exc())
                self._put(job, (None, error))
            self._report.write(word)

    def _put(self, job: int, value: object) -> None:
        with _writing(self._slots[job % len(self._slots)]) as file:
            pickle.dump(value, file, protocol=5)

    def _get(self, job: int) -> Any:
        (slot := self._slots[job % len(self._slots)]).seek(0)
        return pickle.load(slot)


@contextmanager
def _writing(shared: IO[bytes]) -> Iterator[IO[bytes]]:
    """From the start, and through a buffer of its own: only a buffered write is never short."""
    try:
        shared.seek(0)
        with open(shared.fileno(), "wb", closefd=False) as file:
            yield file
    except OSError as error:
        raise StorageError(
            f"cannot pass on work through {gettempdir()}: {error.strerror}; set TMPDIR"
        ) from None


class _Pickler(pickle.Pickler):
    """Names what the workers have inherited by its place."""

    def __init__(self, file: IO[bytes], inherited: Sequence[object]) -> None:
        super().__init__(file, protocol=5)
        self._places = {id(each): place for place, each in enumerate(inherited)}

    def persistent_id(self, obj: object) -> int | None:
        return self._places.get(id(obj))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], inherited: Sequence[object]) -> None:
        super().__init__(file)
        self._inherited = inherited

    def persistent_load(self, pid: int) -> object:
        return self._inherited[pid]
