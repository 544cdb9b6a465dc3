"""Django's values as Sojourn's attributes, one for each.

A value is stored as plain JSON where that keeps it whole. Any other is wrapped: None, which
would remove the attribute, as {"$django": null}, and the rest as {"$django": "<signed text>"}.
The text is that of SESSION_SERIALIZER or, with "pickle": true beside it, a pickle.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from json.encoder import encode_basestring
from typing import Any

from django.conf import settings
from django.contrib.sessions.serializers import JSONSerializer
from django.core.signing import BadSignature, Signer

from .client.api import Json, SojournError
from .client.values import MAX_DEPTH, AttributeRejected, is_shallow
from .config import get_config
from .pickling import PickleSerializer, is_json

WRAPPER = "$django"
SALT = "sojourn_django.attributes"
MAX_BYTES = 64 * 1024
OTHER_KEY = "$key:"  # An attribute whose name has this prefix holds [key, value], because the key is not text.
SURROGATE = re.compile("[\ud800-\udfff]")

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class Unreadable(SojournError):
    """A stored value has a bad signature, or the serializer can no longer read it."""


def decode(attributes: Json, prefix: str, serializer: type) -> Json:
    """Return the values of the attributes whose names begin with prefix."""
    values = {}
    for name, value in attributes.items():
        if name.startswith(prefix):
            try:
                key = name.removeprefix(prefix)
                if _is_wrapped(value):
                    value = _unwrap(value, serializer)
                if key.startswith(OTHER_KEY):
                    key, value = value
            except Exception as error:  # An application's own serializer may raise anything.
                raise Unreadable(f"The session attribute {name!r} cannot be read: {type(error).__name__}.") from None
            values[key] = value
    return values


def encode(values: Mapping[Any, Any], serializer: type) -> dict[str, bytes]:
    """Return each value's JSON. Comparing two results finds changes, also inside a list or a dict."""
    if get_config().pickle:
        serializer = PickleSerializer
    encoded = {}
    for key, value in values.items():
        try:
            name, content = (key, value) if _is_text_key(key) else _with_other_key(key, value, serializer)
            encoded[name] = _encode(content, serializer)
        except Exception as error:  # An application's own serializer may raise anything.
            raise AttributeRejected(f"The session attribute {key!r} cannot be serialised.") from error
    return encoded


def signed_with_old_key(attributes: Json, prefix: str) -> list[str]:
    """Name the values that one of SECRET_KEY_FALLBACKS has signed. Django's engines sign again at each write."""
    if not settings.SECRET_KEY_FALLBACKS:
        return []
    names = []
    for name, value in attributes.items():
        if name.startswith(prefix) and _is_wrapped(value) and value[WRAPPER] is not None:
            try:
                Signer(salt=SALT, fallback_keys=[]).unsign(str(value[WRAPPER]))
            except BadSignature:
                names.append(name.removeprefix(prefix))
    return names


def changes(before: dict[str, bytes], after: dict[str, bytes], prefix: str) -> tuple[Json, list[str]]:
    """Compare two results of encode, and return the attributes to set and the names to remove."""
    texts = {prefix + name: text for name, text in after.items() if before.get(name) != text}
    changed = {name: json.loads(text.decode()) for name, text in texts.items()}
    if sum(map(len, texts.values())) > MAX_BYTES:
        raise rejected(changed, "a session holds at most 64 KiB")
    return changed, [prefix + name for name in before.keys() - after.keys()]


def rejected(changed: Json, reason: object) -> AttributeRejected:
    """Return the error for attributes that cannot be stored. It names the largest first."""
    names = sorted(changed, key=lambda name: -len(_to_json(changed[name])))
    return AttributeRejected(f"The session attribute {' or '.join(map(repr, names[:5]))} cannot be stored: {reason}")


def _with_other_key(key: Any, value: Any, serializer: Any) -> tuple[str, Any]:
    """Return the name and the value for a key that is not plain text. JSON turns the key 17 into "17"."""
    (key,) = serializer().loads(serializer().dumps({key: None}))
    if _is_text_key(key):
        return key, value
    return OTHER_KEY + ascii(key), [key, value]


def _encode(value: Any, serializer: type) -> bytes:
    if type(value) is str and value.isascii():  # The usual case: a login is three such values.
        return encode_basestring(value).encode()
    if value is None:
        return _to_json({WRAPPER: None}).encode()
    is_plain = is_json(value) if serializer is PickleSerializer else type(value) in (str, int, float, bool)
    if (serializer is JSONSerializer or is_plain) and not _is_wrapped(value):
        with suppress(ValueError, TypeError):  # NaN and half a surrogate pair are not JSON, but Django stores them.
            text = _to_json(value).encode()
            if text.count(b"[") + text.count(b"{") <= MAX_DEPTH or is_shallow(value):
                return text
    # Signed, because a serializer such as pickle must not read what another application could write.
    try:
        wrapped: Json = {WRAPPER: Signer(salt=SALT).sign_object({"value": value}, serializer)}
    except TypeError:  # A session that was moved from a cache may hold a Decimal or a date.
        if serializer is not JSONSerializer:
            raise
        return _encode(value, PickleSerializer)
    return _to_json(wrapped | ({"pickle": True} if serializer is PickleSerializer else {})).encode()


def _unwrap(value: Json, serializer: type) -> Any:
    if value[WRAPPER] is None:
        return None
    serializer = PickleSerializer if value.get("pickle") else serializer
    return Signer(salt=SALT).unsign_object(str(value[WRAPPER]), serializer)["value"]


def _is_wrapped(value: Any) -> bool:
    return isinstance(value, dict) and WRAPPER in value


def _is_text_key(key: Any) -> bool:
    """Say whether a key can be an attribute's name as it is."""
    return isinstance(key, str) and not key.startswith(OTHER_KEY) and (key.isascii() or not SURROGATE.search(key))
