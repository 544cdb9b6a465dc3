"""An application's own queries of Django's Session model, which no longer holds its sessions."""

from functools import cache
from typing import Any

from django.apps import apps

from .config import get_config, is_engine, warn_once
from .moving import tracking

NO_EFFECT = (
    "The Session model is queried, but the sessions are in Sojourn, so deleting a row logs nobody out. "
    "Call sojourn_django.SessionStore(key).delete() or sojourn_django.devices.log_out_user(user)."
)


@cache
def install() -> None:
    if not apps.is_installed("django.contrib.sessions"):
        return
    from django.contrib.sessions.models import SessionManager  # It needs the application.

    djangos_queryset = SessionManager.get_queryset

    def get_queryset(self: Any) -> Any:
        rows = djangos_queryset(self)
        if not is_engine():
            return rows
        if get_config().move_from:  # These records must outlast a deletion of all sessions, or it would be undone.
            return rows.exclude(session_key__startswith=tracking.PREFIX)
        warn_once(NO_EFFECT)
        return rows

    SessionManager.get_queryset = get_queryset  # type: ignore[method-assign]
