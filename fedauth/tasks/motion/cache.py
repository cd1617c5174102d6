"""People's windows and features, worked out once and kept in a scratch folder.

The folder lies outside the run directory, which must hold no owner's windows. Processes can share
it, and a population of any size streams from it.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from joblib import Parallel, delayed, parallel_config

from fedauth.arrays import Floats
from fedauth.auth.features import Features, extract, usable_windows
from fedauth.auth.settings import ModelSettings
from fedauth.data import ReadingSettings, open_data_set
from fedauth.parallel import in_parallel
from fedauth.storage import Format, write_atomically
from fedauth.tasks.motion.roles import split_in_time
from fedauth.tasks.motion.usage import Usage

Part = Literal["earlier", "later"]
_FEATURES = Format("features", 1, checksum="none")  # read every round, and gone with the run
_WORTH_PROCESSES = 200  # people


class Windows(NamedTuple):
    """One person's usable windows, each part (n, 150, 9)."""

    earlier: Floats
    later: Floats
    visits: int

    @property
    def all(self) -> Floats:
        return np.concatenate([self.earlier, self.later])


@dataclass(frozen=True, kw_only=True)
class Source:
    """All that a process needs to open a cache."""

    data: str
    people: int
    seed: int
    reading: ReadingSettings
    model: ModelSettings
    usage: Usage | None
    """With it, the earlier windows are only those that the collection policy captures."""
    scratch: Path


@lru_cache(maxsize=2)  # the cells of an experiment read the same people again and again
def open_cache(source: Source) -> FeatureCache:
    return FeatureCache(source)


class FeatureCache:
    """Reads a data set through a model's settings. Any thread may use it."""

    def __init__(self, source: Source) -> None:
        self.source, self.settings = source, source.model
        self.scratch, self.usage = source.scratch, source.usage
        self.data = open_data_set(
            source.data, people=source.people, seed=source.seed, settings=source.reading
        )
        self.windows = lru_cache(maxsize=64)(self._cut)

    def __reduce__(self) -> tuple[object, ...]:
        return open_cache, (self.source,)

    def precompute(self, people: Sequence[str], workers: int) -> Iterator[CachedFeatures]:
        """Work out many people's earlier features. Processes are slower to start, but scale."""
        if workers == 1 or len(people) < _WORTH_PROCESSES:
            yield from in_parallel(partial(self.features, part="earlier"), people, workers)
            return
        with parallel_config("loky", inner_max_num_threads=1, idle_worker_timeout=1):
            pool = Parallel(workers, return_as="generator")
        yield from pool(delayed(_earlier_features)(self.source, person) for person in people)

    def features(self, person: str, part: Part) -> CachedFeatures:
        """Work out a person's features, unless some process already has."""
        view = self.settings.model_dump_json(exclude={"branches"}) + repr(self.usage or "")
        return self.keep(
            f"{self.data.fingerprint} {view} {person} {part}",
            lambda: extract(getattr(self.windows(person), part), self.settings),
        )

    def keep(self, name: str, make: Callable[[], Features]) -> CachedFeatures:
        """Cache any features, under a name that says all that they depend on."""
        cached = CachedFeatures(self.scratch / hashlib.sha256(name.encode()).hexdigest())
        if not cached.path.exists():
            content = _FEATURES.encode(vars(make()), {})
            write_atomically(cached.path, content, private=True, durable=False)
        return cached

    def _cut(self, person: str) -> Windows:
        recordings = self.data.recordings(person)
        first, last = split_in_time(recordings)
        captured = self.usage.captures(person, first) if self.usage else first
        earlier, later = (usable_windows(part, self.settings) for part in (captured, last))
        return Windows(earlier, later, len({recording.visit for recording in recordings}))


def _earlier_features(source: Source, person: str) -> CachedFeatures:
    return open_cache(source).features(person, "earlier")


@dataclass(frozen=True)
class CachedFeatures:
    """Features on disk."""

    path: Path

    def load(self) -> Features:
        return _load(self.path)


@lru_cache(maxsize=64)
def _load(path: Path) -> Features:
    return Features(**_FEATURES.read_arrays(path)[0])
