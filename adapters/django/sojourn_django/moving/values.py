"""Finds the values that a stock instance has changed in the old store, and fits them into Sojourn's limits."""

import io
import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any

from ..attributes import MAX_BYTES, encode
from ..client.api import Json, Problem
from ..client.values import AttributeRejected
from ..users import LOGIN_NAMES, LOGIN_OWNER

# In a copy: {"id": a random text, "digests": those of the values as they were copied}, and what lineage.py adds.
# Stock instances write it back.
STAMP = "_sojourn_copy"
MAX_NAMES = 256
MAX_NAME_LENGTH = 1024
FULL_SHARE = 7 / 8  # A session that does not fit is cut to this share of the limits, so that pages can store more.
LEFT_BEHIND_LAST = (*LOGIN_NAMES, "_session_expiry")

# A session's keys and values, by the names of their attributes. A key that is not text has a name of its own.
Items = dict[str, tuple[Any, Any]]


def items_of(values: dict[Any, Any], serializer: type) -> Items:
    items = {}
    for key, value in values.items():
        if key not in (STAMP, LOGIN_OWNER):
            with suppress(AttributeRejected):
                (name,) = encode({key: None}, serializer)
                items[name] = key, value
    return items


def digests(items: Items) -> dict[str, str]:
    """Return a digest of each value, for as many names as Sojourn could hold."""
    names = sorted(items, key=lambda name: (name not in LEFT_BEHIND_LAST, len(name), name))[:MAX_NAMES]
    return {name: _digest(items[name][1]) for name in names if len(name) <= MAX_NAME_LENGTH}


def send_what_fits(items: Items, serializer: type, send: Callable[[Json], None]) -> list[str]:
    """Call send with the values as JSON, again without the largest while Sojourn refuses them. Name those left out."""
    texts: dict[str, bytes] = {}
    for key, value in items.values():
        with suppress(AttributeRejected):
            texts |= encode({key: value}, serializer)
    names = sorted(texts, key=lambda name: (name not in LEFT_BEHIND_LAST, len(name) + len(texts[name])))

    def fits(share: float) -> bool:
        return len(names) <= MAX_NAMES * share and sum(len(n) + len(texts[n]) for n in names) <= MAX_BYTES * share

    def leave_largest_behind() -> None:
        names.pop()
        while not fits(FULL_SHARE):
            names.pop()

    if not fits(1):
        leave_largest_behind()
    while True:
        try:
            send({name: json.loads(texts[name]) for name in names})
        except Problem as problem:
            if problem.code != "too_large" or not names or names[-1] in LOGIN_NAMES:
                raise
            leave_largest_behind()
        else:
            return sorted(items.keys() - names)


class _StablePickler(pickle.Pickler):
    """Gives a set the same bytes in every process."""

    def persistent_id(self, value: Any) -> Any:
        return " ".join(sorted(map(_digest, value))) if type(value) in (set, frozenset) else None


def _digest(value: Any) -> str:
    data = io.BytesIO()
    pickler = _StablePickler(data, 5)
    pickler.fast = True  # Otherwise the bytes depend on which equal parts are one object.
    try:
        pickler.dump(value)
    except (ValueError, RecursionError):  # It refers to itself.
        data = io.BytesIO(pickle.dumps(value, 5))
    return sha256(data.getvalue()).hexdigest()[:16]
