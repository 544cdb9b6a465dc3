"""The records of the previous engine, which stock instances of the application still use.

Unlike Django's engines, these classes raise an error when the store is down, so an outage never looks like a logout.
They also read from the primary, because a replica may lack a record that has just been written.
"""

import math
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.contrib.sessions.backends import cache, cached_db, db
from django.contrib.sessions.backends.base import CreateError, UpdateError
from django.core.cache.backends.memcached import BaseMemcachedCache
from django.core.cache.backends.redis import RedisCache
from django.db import connections, router
from django.utils import timezone

from ..client.api import Json
from ..client.lifetime import whole_seconds

STOCK_LOADS = (db.SessionStore.load, cached_db.SessionStore.load, cache.SessionStore.load)
KEY = re.compile(r"[A-Za-z0-9_-]{8,200}")


@dataclass(frozen=True)
class Record:
    values: Json
    expires: float | None  # in seconds since 1970, or None if the cache does not tell


class OldStore:
    """What the database and the cache have in common."""

    def __init__(self, engine: Any) -> None:
        self.engine = engine

    def load(self, key: str) -> Record | None:
        """Return the record of a key, unless it has expired or been deleted."""
        record = self._load(key) if KEY.fullmatch(key) else None
        if record and self.engine.load not in STOCK_LOADS:  # An application's own engine may have further checks.
            store = self.engine(key)
            values = store.load()
            return Record(values, record.expires) if store.session_key else None
        return record

    def create(self, key: str, values: Json, seconds: int) -> None:
        """Write a record unless the key has one."""
        with suppress(CreateError):
            self._filled(key, values, seconds).save(must_create=True)

    def replace(self, key: str, values: Json, seconds: int) -> bool:
        """Write a record only if the key has one, so that no logout is undone, and say whether it had."""
        try:
            self._filled(key, values, seconds).save()
        except UpdateError as error:
            # Django reports any database error like this. Only a missing row has no driver's error behind it.
            if error.__context__ and error.__context__.__cause__:
                raise error.__context__ from None
            return False
        return True

    def delete(self, key: str) -> bool:
        """Delete a record, and say whether there was one."""
        return bool(KEY.fullmatch(key)) and self._delete(key)

    def keys(self) -> Iterator[str]:
        """Yield the key of every record, or raise NotImplementedError if the store cannot list them."""
        raise NotImplementedError

    def can_hold(self, key: Any, value: Any) -> bool:
        return True

    def may_roll_back(self) -> bool:
        """Say whether a write would be part of the application's transaction."""
        return False

    def age_of(self, values: Json) -> int:
        """Return the seconds for which the engine would keep these values."""
        return int(self.engine().get_expiry_age(expiry=values.get("_session_expiry")))

    def seconds_left(self, record: Record) -> int:
        left = self.age_of(record.values) if record.expires is None else math.ceil(record.expires - time.time())
        return whole_seconds(left)

    def _load(self, key: str) -> Record | None:
        raise NotImplementedError

    def _delete(self, key: str) -> bool:
        raise NotImplementedError

    def _filled(self, key: str, values: Json, seconds: int) -> Any:
        store = self.engine(key)
        store._session_cache = values
        store.get_expiry_age = lambda **_: seconds
        store.get_expiry_date = lambda **_: timezone.now() + timedelta(seconds=seconds)
        return store


class Database(OldStore):
    def keys(self) -> Iterator[str]:
        live, last = self._rows().filter(expire_date__gt=timezone.now()).order_by("session_key"), ""
        while keys := list(live.filter(session_key__gt=last).values_list("session_key", flat=True)[:1000]):
            yield from keys
            last = keys[-1]

    def can_hold(self, key: Any, value: Any) -> bool:
        try:
            self.engine().serializer().dumps({key: value})
        except Exception:  # An application's own serializer may raise anything.
            return False
        return True

    def may_roll_back(self) -> bool:
        return connections[self._rows().db].in_atomic_block

    def _load(self, key: str) -> Record | None:
        row = self._rows().filter(session_key=key, expire_date__gt=timezone.now()).first()
        return Record(self.engine().decode(row.session_data), row.expire_date.timestamp()) if row else None

    def _delete(self, key: str) -> bool:
        return bool(self._rows().filter(session_key=key).delete()[0])

    def _rows(self) -> Any:
        model = self.engine.get_model_class()
        return model._base_manager.using(router.db_for_write(model))


class CachedDatabase(Database):
    """The row says whether the session lives. The cache has its values with their types."""

    def replace(self, key: str, values: Json, seconds: int) -> bool:
        # Django writes the row and then the cache. A logout between the two would leave the session in the cache.
        if super().replace(key, values, seconds) and self._rows().filter(session_key=key).exists():
            return True
        self._delete(key)
        return False

    def _load(self, key: str) -> Record | None:
        record, store = super()._load(key), self.engine(key)
        with suppress(Exception):  # As in Django, a failure of the cache falls back to the row.
            if record and (cached := store._cache.get(store.cache_key)) is not None:
                return Record(cached, record.expires)
        return record

    def _delete(self, key: str) -> bool:
        existed, store = super()._delete(key), self.engine(key)
        store._cache.delete(store.cache_key)
        return existed


class Cache(OldStore):
    """Any cache. It tells neither its keys nor their expiry."""

    def _load(self, key: str) -> Record | None:
        store = self.engine(key)
        values = store._cache.get(store.cache_key)
        return Record(values, None) if isinstance(values, dict) else None

    def _delete(self, key: str) -> bool:
        store = self.engine(key)
        return bool(store._cache.delete(store.cache_key))


class Memcached(Cache):
    def replace(self, key: str, values: Json, seconds: int) -> bool:
        store = self.engine(key)
        name, timeout = store._cache.make_key(store.cache_key), store._cache.get_backend_timeout(seconds)
        return bool(store._cache._cache.replace(name, values, timeout))


class Redis(Cache):
    """Django's Redis cache, or that of django-redis."""

    def __init__(self, engine: Any) -> None:
        super().__init__(engine)
        self._cache = engine()._cache
        if isinstance(self._cache, RedisCache):
            client = self._cache._cache  # type: ignore[attr-defined]
            self._dumps, self._loads = client._serializer.dumps, client._serializer.loads
        else:
            client = self._cache.client
            self._dumps, self._loads = client.encode, client.decode
        self._primary = client.get_client(write=True)

    def replace(self, key: str, values: Json, seconds: int) -> bool:
        return bool(self._primary.set(self._name(key), self._dumps(values), ex=seconds, xx=True))

    def keys(self) -> Iterator[str]:
        before, found, after = self._name("\0").partition("\0")
        if not found:  # KEY_FUNCTION hashes the keys.
            raise NotImplementedError
        pattern = "*".join(re.sub(r"[][*?\\]", r"\\\g<0>", part) for part in (before, after))
        for name in self._primary.scan_iter(match=pattern, count=1000):
            yield name.decode(errors="replace").removeprefix(before).removesuffix(after)

    def _load(self, key: str) -> Record | None:
        data, milliseconds = self._primary.pipeline(False).get(self._name(key)).pttl(self._name(key)).execute()
        if data is None:
            return None
        try:
            values = self._loads(data)
        except Exception:  # As in Django, a record that cannot be unpickled counts as missing.
            return None
        expires = time.time() + milliseconds / 1000 if milliseconds >= 0 else None
        return Record(values, expires) if isinstance(values, dict) else None

    def _delete(self, key: str) -> bool:
        return bool(self._primary.delete(self._name(key)))

    def _name(self, key: str) -> str:
        return str(self._cache.make_key(self.engine.cache_key_prefix + key))


def open_store(engine: Any) -> OldStore:
    if issubclass(engine, db.SessionStore):
        return CachedDatabase(engine) if issubclass(engine, cached_db.SessionStore) else Database(engine)
    backend = engine()._cache
    client_classes = [f"{base.__module__}.{base.__name__}" for base in type(getattr(backend, "client", None)).__mro__]
    is_sharded = "django_redis.client.sharded.ShardClient" in client_classes
    is_django_redis = "django_redis.client.default.DefaultClient" in client_classes
    if isinstance(backend, RedisCache) or (is_django_redis and not is_sharded):
        return Redis(engine)
    return Memcached(engine) if isinstance(backend, BaseMemcachedCache) else Cache(engine)
