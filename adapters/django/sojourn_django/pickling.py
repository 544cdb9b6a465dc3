"""Keeps the types of values as Django's cache engine does, which pickles them."""

import io
import pickle
from typing import Any

from .config import get_config

PROTOCOL = 5
# Without SOJOURN["PICKLE"], a pickle may name only these, so that reading it can run no other code.
DATA_TYPES = {
    "builtins": {"complex"},
    "collections": {"OrderedDict"},
    "datetime": {"date", "datetime", "time", "timedelta", "timezone"},
    "decimal": {"Decimal"},
    "uuid": {"UUID"},
}


class PickleSerializer:
    def dumps(self, value: Any) -> bytes:
        data = pickle.dumps(value, PROTOCOL)
        if not get_config().pickle:
            self.loads(data)  # A value that could not be read must not be stored.
        return data

    def loads(self, data: bytes) -> Any:
        if not data.startswith(pickle.PROTO):
            raise pickle.UnpicklingError("Another serializer wrote this.")
        return (pickle.Unpickler if get_config().pickle else _DataUnpickler)(io.BytesIO(data)).load()


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in DATA_TYPES.get(module, ()):
            raise pickle.UnpicklingError(f'{module}.{name} needs SOJOURN["PICKLE"] = True.')
        return super().find_class(module, name)


def is_json(value: Any, levels: int = 30) -> bool:
    """Say whether JSON would give the value back with the same types."""
    if type(value) is dict:
        return levels > 0 and all(type(key) is str and is_json(part, levels - 1) for key, part in value.items())
    if type(value) is list:
        return levels > 0 and all(is_json(part, levels - 1) for part in value)
    return value is None or type(value) in (str, int, float, bool)
