"""A local model as the integers that a device sends: its code, its update, then its statistics."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from fedauth.arrays import Floats, Ints
from fedauth.errors import InputError
from fedauth.federation.measuring import fixed_point
from fedauth.federation.weights import Layout
from fedauth.sharing.fixed import UNIT, encode
from fedauth.storage import Arrays

_BOUNDS, _STATISTICS = "fedauth.bounds", "fedauth.statistics"  # in a round's config


class Asked(NamedTuple):
    """What a round's config says of its `Encoding`."""

    statistics: tuple[str, ...]
    bound: float
    statistics_bound: float


@dataclass(frozen=True)
class Frame:
    """What all of a round's vectors have in common. A device's seeds decrypt only under its own."""

    code_size: int
    update_size: int
    statistics_size: int
    bound: float
    statistics_bound: float

    @property
    def summed_size(self) -> int:
        """Codes are never part of a sum."""
        return self.update_size + self.statistics_size

    @property
    def size(self) -> int:
        return self.code_size + self.summed_size


@dataclass(frozen=True)
class Encoding:
    """The global model, and the norms to which a device shortens its changes to it."""

    layout: Layout
    bound: float
    statistics_bound: float

    @staticmethod
    def asked_in(config: Mapping[str, Any]) -> Asked | None:
        """Return what a round's `config` says, unless it asks for whole local models."""
        return Asked(tuple(config[_STATISTICS]), *config[_BOUNDS]) if _BOUNDS in config else None

    @classmethod
    def of(cls, model: Arrays, asked: Asked) -> Self:
        return cls(Layout.of(model, asked.statistics), asked.bound, asked.statistics_bound)

    @property
    def config(self) -> dict[str, Any]:
        return {
            _BOUNDS: [self.bound, self.statistics_bound],
            _STATISTICS: [*self.layout.statistics],
        }

    def frame(self, code_size: int) -> Frame:
        update, statistics = map(len, self._parent)
        return Frame(code_size, update, statistics, self.bound, self.statistics_bound)

    def encode(self, local_model: Arrays, code: Floats, *, clip: bool = True) -> Ints:
        if not self.layout.fits(local_model):
            raise InputError(
                "the local model has other arrays, shapes or types than the global one"
            )
        with np.errstate(all="ignore"):
            update, statistics = map(
                np.subtract, self._parts(local_model), self._parent, strict=True
            )
            if not np.isfinite(update.sum() + statistics.sum()):  # diverged, so it must be refused
                return np.full(self.frame(len(code)).size, 2 * UNIT, np.int32)
        vector = fixed_point(update, code, self.bound, clip=clip)
        if not len(statistics):
            return vector
        return np.concatenate([vector, encode(statistics, self.statistics_bound)])

    @cached_property
    def _parent(self) -> tuple[Floats, Floats]:
        return self._parts(self.layout.model)

    def _parts(self, model: Arrays) -> tuple[Floats, Floats]:
        return self.layout.flatten(model), self.layout.of_statistics.flatten(model)
