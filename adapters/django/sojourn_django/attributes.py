"""Django's values as Sojourn's attributes, one for each.

A value is stored as plain JSON where that keeps it whole. Any other is wrapped: None, which
would remove the attribute, as {"$django": null}, and the rest as {"$django": "<signed text>"}.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.contrib.sessions.serializers import JSONSerializer
from django.core.signing import BadSignature, Signer

from .client.api import Json, SojournError
from .config import logger

WRAPPER = "$django"
SALT = "sojourn_django.attributes"
MAX_BYTES = 64 * 1024

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class AttributeRejected(SojournError):
    """A value cannot be stored. The session stays as it was."""


def decode(attributes: Json, prefix: str, serializer: type) -> Json:
    """Return the values of the attributes whose names begin with prefix."""
    values = {}
    for name, value in attributes.items():
        if name.startswith(prefix):
            try:
                values[name.removeprefix(prefix)] = _unwrap(value, serializer)
            except BadSignature:
                logger.warning("The session attribute %r is ignored, because SECRET_KEY did not sign it.", name)
    return values


def encode(values: Mapping[Any, Any], serializer: type) -> dict[str, bytes]:
    """Return each value's JSON. Comparing two results finds changes, also inside a list or a dict."""
    encoded = {}
    for name, value in values.items():
        try:
            encoded[str(name)] = _encode(value, serializer)
        except Exception as error:  # An application's own serializer may raise anything.
            raise AttributeRejected(f"The session attribute {name!r} cannot be serialised.") from error
    return encoded


def changes(before: dict[str, bytes], after: dict[str, bytes], prefix: str) -> tuple[Json, list[str]]:
    """Return the attributes to set and to remove, which lead from one result of encode to another."""
    texts = {prefix + name: text for name, text in after.items() if before.get(name) != text}
    changed = {name: json.loads(text) for name, text in texts.items()}
    if sum(map(len, texts.values())) > MAX_BYTES:
        raise rejected(changed, "a session holds at most 64 KiB")
    return changed, [prefix + name for name in before.keys() - after.keys()]


def rejected(changed: Json, reason: object) -> AttributeRejected:
    """Return the error for attributes that cannot be stored. It names the largest first."""
    names = sorted(changed, key=lambda name: -len(_to_json(changed[name])))
    return AttributeRejected(f"The session attribute {' or '.join(map(repr, names[:5]))} cannot be stored: {reason}")


def _encode(value: Any, serializer: type) -> bytes:
    if value is None:
        return _to_json({WRAPPER: None}).encode()
    if (serializer is JSONSerializer or type(value) in (str, int, float, bool)) and not _is_wrapped(value):
        with suppress(ValueError):  # NaN and half a surrogate pair are not JSON, but Django stores them.
            return _to_json(value).encode()
    # Signed, because a serializer such as pickle must not read what another application could write.
    return _to_json({WRAPPER: Signer(salt=SALT).sign_object({"value": value}, serializer)}).encode()


def _unwrap(value: Any, serializer: type) -> Any:
    if not _is_wrapped(value):
        return value
    if value[WRAPPER] is None:
        return None
    return Signer(salt=SALT).unsign_object(str(value[WRAPPER]), serializer)["value"]


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, dict) and WRAPPER in value
