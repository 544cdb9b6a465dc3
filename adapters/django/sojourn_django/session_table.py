"""An application's own use of Django's Session model, whose table does not hold its sessions.

A query that names session keys finds those sessions in Sojourn, and deleting its rows ends them. Sojourn keeps no
tokens and so cannot list keys. Any other query therefore sees only the table, and logs a warning.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.backends import db
from django.db.models import QuerySet
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from .client.api import SojournError
from .config import get_config, is_engine, warn_once
from .moving import tracking
from .session_query import Unanswerable, as_requested, meeting, named_keys
from .store import SessionStore

NO_EFFECT = (
    "The sessions are in Sojourn, so only a plain query by session_key finds one in the Session model. Another query "
    "has been made, and deleting its rows logs nobody out. Call sojourn_django.devices.log_out_user(user)."
)
READ_ONLY = "This session is in Sojourn, so its row cannot be changed. Use sojourn_django.SessionStore(key)."


class SessionRows(QuerySet[Any]):
    """The live sessions that the query names. If there are none, the table's rows."""

    def _fetch_all(self) -> None:
        if self._result_cache is None:
            self._result_cache = self._in_sojourn()
        super()._fetch_all()

    def iterator(self, chunk_size: int | None = None) -> Iterator[Any]:
        rows = self._in_sojourn()
        return super().iterator(chunk_size) if rows is None else iter(rows)

    def count(self) -> int:
        rows = self._in_sojourn()
        return super().count() if rows is None else len(rows)

    def exists(self) -> bool:
        rows = self._in_sojourn()
        return super().exists() if rows is None else bool(rows)

    def update(self, **fields: Any) -> int:
        if self._in_sojourn():
            raise SojournError(READ_ONLY)
        return super().update(**fields)

    def delete(self) -> tuple[int, dict[str, int]]:
        rows = self._in_sojourn()
        deleted = super().delete()  # It goes first, because it refuses a slice or values().
        for row in rows or []:
            SessionStore().delete(row.pk)
        return (len(rows), {self.model._meta.label: len(rows)}) if rows else deleted

    delete.queryset_only = True  # type: ignore[attr-defined]

    @sensitive_variables()
    def _in_sojourn(self) -> list[Any] | None:
        condition = self.query.where
        try:
            live = [row for key in named_keys(condition, self.db) if (row := _row_of(self.model, key))]
            return as_requested(self, meeting(condition, live, self.db)) if live else None
        except Unanswerable:
            warn_once(NO_EFFECT)
            return None


@sensitive_variables()
def _row_of(model: Any, key: str) -> Any:
    """Return the row that Django's db engine would have for a live session, or None. This is no activity."""
    store = SessionStore(key)
    store.browser.passive = True
    values = store.load()
    if not (store.browser.session and store.browser.state in ("user", "visitor")):
        return None
    end = datetime.fromisoformat(store.browser.session["expiresAt"])
    return model(key, db.SessionStore().encode(values), end if settings.USE_TZ else timezone.make_naive(end))


def _is_table_unused() -> bool:
    return is_engine() and not get_config().move_from


@cache
def install() -> None:
    if not apps.is_installed("django.contrib.sessions"):
        return
    from django.contrib.sessions.models import Session, SessionManager  # They need the application.

    djangos_queryset, djangos_save, djangos_delete = SessionManager.get_queryset, Session.save, Session.delete

    def get_queryset(self: Any) -> Any:
        if _is_table_unused():
            return SessionRows(self.model, using=self._db, hints=self._hints)
        rows = djangos_queryset(self)
        # During a move, the tracking records must outlast a deletion of all sessions, or it would be undone.
        return rows.exclude(session_key__startswith=tracking.PREFIX) if is_engine() else rows

    def save(self: Any, *args: Any, **kwargs: Any) -> None:
        if _is_table_unused() and SessionStore().exists(self.pk):
            raise SojournError(READ_ONLY)
        djangos_save(self, *args, **kwargs)

    def delete(self: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_table_unused() and self.pk:
            SessionStore().delete(self.pk)
        return djangos_delete(self, *args, **kwargs)

    save.alters_data = delete.alters_data = True  # type: ignore[attr-defined]  # Templates must not call them.
    SessionManager.get_queryset = get_queryset  # type: ignore[method-assign]
    Session.save, Session.delete = save, delete  # type: ignore[method-assign]
