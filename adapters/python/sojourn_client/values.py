"""Session values as Sojourn's attributes, for frameworks that serialise to JSON.

An attribute is the value's own JSON. If Sojourn cannot store that unchanged, it is {"$json": "<that JSON>"}:
for null, which would remove the attribute, and for NaN, half a surrogate pair and very deep nesting.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

from .api import Json, SojournError, logger

WRAPPER = "$json"
MAX_DEPTH = 30  # Sojourn allows 32 levels, including its own.


class Serializer(Protocol):
    def dumps(self, value: Any, /) -> str: ...
    def loads(self, text: str, /) -> Any: ...


class AttributeRejected(SojournError):
    """A value cannot be stored. The session stays as it was."""


def decode(attributes: Json, serializer: Serializer) -> Json | None:
    """Return the values of the attributes, or None if one cannot be read."""
    values = {}
    for name, value in attributes.items():
        try:
            loaded = serializer.loads(value[WRAPPER] if _is_wrapped(value) else json.dumps(value))
            serializer.dumps(loaded)  # A value that cannot be written again would fail every request.
            values[name] = loaded
        except Exception:  # An application's own serializer may raise anything.
            logger.warning("The session attribute %r cannot be read. The session is treated as empty.", name)
            return None
    return values


def serialize(values: Mapping[Any, Any], serializer: Serializer) -> dict[str, str]:
    """Return each value's JSON. Comparing two results finds changes, also inside a list or a dict."""
    texts = {}
    for name, value in values.items():
        try:
            texts[str(name)] = serializer.dumps(value)
        except Exception as error:
            raise AttributeRejected(f"The session attribute {name!r} cannot be serialised.") from error
    return texts


def attribute(text: str) -> Any:
    """Return the attribute that holds a result of serialize."""
    value = json.loads(text)
    if value is not None and not _is_wrapped(value) and is_shallow(value):
        with suppress(ValueError):
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
            return value
    return {WRAPPER: json.dumps(value)}


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, dict) and WRAPPER in value


def is_shallow(value: Any, levels: int = MAX_DEPTH) -> bool:
    """Say whether a value's JSON has at most this many levels of nesting."""
    if not isinstance(value, dict | list | tuple):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(is_shallow(part, levels - 1) for part in parts)
