"""Putting a reply together from the objects that its sender uploaded.

Flower stores equal objects once, so a small upload can name one any number of times. A reply is
therefore measured, with each object counted as often as it is named, before it is built.
"""

import json
from collections import Counter
from typing import cast

from flwr.app import Message, RecordDict

from fedauth.flower_internals.superlink import ObjectStore
from fedauth.flower_internals.transport import (
    get_object_body,
    get_object_head_values_from_object_content,
    inflatable_class_registry,
    inflate_object_from_contents,
)

_DEEPEST = 5  # a message, its records, one record, an array, a chunk


class _IncompleteError(Exception):
    """An object has yet to arrive."""


def read_content(store: ObjectStore, name: str, largest: float) -> RecordDict | None:
    """Return a message's content once all of it is there. Raise if it is over `largest` bytes."""
    parts: dict[str, bytes] = {}
    sizes: dict[str, int] = {}

    def size_of(name: str, depth: int) -> int:
        if depth > _DEEPEST:
            raise ValueError("the reply nests too deep")
        if name not in sizes:
            if not (part := store.get(name)):
                raise _IncompleteError
            inner = sum(times * size_of(each, depth + 1) for each, times in _named(part).items())
            parts[name], sizes[name] = part, len(part) + inner
        if sizes[name] > largest:
            raise ValueError("the reply is too large")
        return sizes[name]

    try:
        size_of(name, 1)
    except _IncompleteError:
        return None
    return cast(Message, inflate_object_from_contents(name, parts)).content


def _named(part: bytes) -> Counter[str]:
    """Return the objects that one is made of, and how often it uses each."""
    kind, children, _ = get_object_head_values_from_object_content(part)
    if kind not in ("Array", "ArrayRecord", "RecordDict"):
        return Counter(children)
    body = json.loads(get_object_body(part, inflatable_class_registry[kind]))
    used = [children[n] for n in body["arraychunk_ids"]] if kind == "Array" else body.values()
    return Counter[str](used) | Counter(children)
