"""An application's own use of Django's Session model, whose table does not hold its sessions.

A query that names session keys finds those sessions in Sojourn, and deleting its rows ends them. Sojourn keeps no
tokens and so cannot list keys. Any other query therefore sees only the table, and logs a warning.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from copy import deepcopy
from datetime import datetime
from functools import cache, partial
from typing import Any

from asgiref.sync import sync_to_async
from django.apps import apps
from django.conf import settings
from django.contrib.sessions.backends import db
from django.db.models import QuerySet
from django.db.models.query import ModelIterable
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from .client.api import SojournError, warn_once
from .config import get_config, is_engine
from .moving import tracking
from .session_query import Unanswerable, answer, named_keys, names_one_key
from .store import SessionStore

TABLE_ONLY = (
    "A query of the Session model has seen only its table, but the sessions are in Sojourn, where a plain query by "
    "session_key finds them. To log a user out everywhere, call sojourn_django.devices.log_out_user(user)."
)
READ_ONLY = "This session is in Sojourn, so its row cannot be changed. Use sojourn_django.SessionStore(key)."


class SessionRows(QuerySet[Any]):
    """The live sessions that the query names. If there are none, the table's rows."""

    def _fetch_all(self) -> None:
        if self._result_cache is None:
            self._result_cache = self._rows_from_sojourn()
        asks_table = self._result_cache is None
        super()._fetch_all()
        if asks_table and self._result_cache:  # These may be copies that a move has left, of sessions that have ended.
            warn_once(TABLE_ONLY)

    def iterator(self, chunk_size: int | None = None) -> Iterator[Any]:
        rows = self._rows_from_sojourn()
        return super().iterator(chunk_size) if rows is None else iter(rows)

    async def aiterator(self, chunk_size: int = 2000) -> AsyncIterator[Any]:
        rows = await sync_to_async(self._rows_from_sojourn)()
        if rows is None:
            async for row in super().aiterator(chunk_size):
                yield row
        for row in rows or []:
            yield row

    def count(self) -> int:
        rows = self._rows_from_sojourn() if self._result_cache is None else None
        return super().count() if rows is None else len(rows)

    def exists(self) -> bool:
        rows = self._rows_from_sojourn() if self._result_cache is None else None
        return super().exists() if rows is None else bool(rows)

    def update(self, **fields: Any) -> int:
        if self._rows_from_sojourn():
            raise SojournError(READ_ONLY)
        return super().update(**fields)

    def delete(self) -> tuple[int, dict[str, int]]:
        keys = [row.pk for row in self._query_sojourn() or []] if self._iterable_class is ModelIterable else []
        if not names_one_key(self):  # It may be a batch of a clean-up.
            keys = _without_expired_copies(self.model, keys)
        deleted = super().delete()  # It goes first, because it refuses a slice or values().
        return _end(self.model, keys, deleted)

    delete.queryset_only = True  # type: ignore[attr-defined]

    def _rows_from_sojourn(self) -> list[Any] | None:
        """Return None if the table must answer. A foreign key needs a real row, which get_or_create() must make."""
        return None if relations_to_sessions() else self._query_sojourn()

    @sensitive_variables()
    def _query_sojourn(self) -> list[Any] | None:
        try:
            live = [row for key in named_keys(self) if (row := _row_of(self.model, key))]
            return answer(self, live) if live else None
        except Unanswerable:
            warn_once(TABLE_ONLY)
            return None


@sensitive_variables()
def _row_of(model: Any, key: str) -> Any:
    """Return the row that Django's db engine would have for a live session, or None. This is no activity."""
    store = SessionStore(key)
    store.browser.passive = True
    values = store.load()
    if not (store.browser.session and store.browser.is_live):
        return None
    end = datetime.fromisoformat(store.browser.session["expiresAt"])
    row = model(key, "", end if settings.USE_TZ else timezone.make_naive(end))
    row.is_in_sojourn = True
    row.get_decoded = partial(deepcopy, values)
    with suppress(TypeError):  # With PICKLE, a value may have no form in the column.
        row.session_data = db.SessionStore().encode(values)
    return row


def _without_expired_copies(model: Any, keys: list[str]) -> list[str]:
    """A move leaves copies in the table, which expire while their sessions go on. Deleting one is no logout."""
    expired = set(model._base_manager.filter(pk__in=keys, expire_date__lt=timezone.now()).values_list("pk", flat=True))
    if expired:
        warn_once(TABLE_ONLY)
    return [key for key in keys if key not in expired]


def _end(model: Any, keys: list[str], deleted: tuple[int, dict[str, int]]) -> tuple[int, dict[str, int]]:
    """End live sessions, and count them in what Django's delete() has returned."""
    for key in keys:
        SessionStore().delete(key)
    label, counts = model._meta.label, deleted[1]
    if keys:
        counts[label] = max(len(keys), counts.get(label, 0))  # A session and its copy count once.
    return sum(counts.values()), counts


def relations_to_sessions() -> list[Any]:
    """Return the fields of other models that need a row of the Session model."""
    if not apps.is_installed("django.contrib.sessions"):
        return []
    relations = apps.get_model("sessions.Session")._meta.get_fields(include_hidden=True)
    return [relation.remote_field for relation in relations if relation.is_relation]


def _is_table_unused() -> bool:
    return is_engine() and not get_config().move_from


@cache
def install() -> None:
    if not apps.is_installed("django.contrib.sessions"):
        return
    from django.contrib.sessions.models import Session, SessionManager  # They need the application.

    stock_queryset, stock_save, stock_delete = SessionManager.get_queryset, Session.save, Session.delete

    def get_queryset(self: Any) -> Any:
        if _is_table_unused():
            return SessionRows(self.model, using=self._db, hints=self._hints)
        rows = stock_queryset(self)
        # During a move, the tracking records must outlast a deletion of all sessions, or it would be undone.
        return rows.exclude(session_key__startswith=tracking.PREFIX) if is_engine() else rows

    def save(self: Any, *args: Any, **kwargs: Any) -> None:
        if getattr(self, "is_in_sojourn", False):
            raise SojournError(READ_ONLY)
        stock_save(self, *args, **kwargs)

    def delete(self: Any, *args: Any, **kwargs: Any) -> Any:
        keys = [self.pk] if _is_table_unused() and SessionStore().exists(self.pk) else []
        if not self._state.adding:  # The row was read from the table.
            keys = _without_expired_copies(Session, keys)
        return _end(Session, keys, stock_delete(self, *args, **kwargs))

    save.alters_data = delete.alters_data = True  # type: ignore[attr-defined]  # Templates must not call them.
    SessionManager.get_queryset = get_queryset  # type: ignore[method-assign]
    Session.save, Session.delete = save, delete  # type: ignore[method-assign]
