"""Helpers for "my devices" and "log out everywhere". Each has an async twin whose name begins with "a".

Those that take a request raise PermissionDenied unless a user is logged in.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.parse import quote

from asgiref.sync import sync_to_async
from django.contrib.auth import logout
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from .client.api import Json, Problem
from .config import get_config
from .store import SessionStore


@dataclass(frozen=True)
class Device:
    """One live session. Its id is public, and opens nothing."""

    id: str
    current: bool
    ip: str
    user_agent: str
    created_at: datetime
    last_seen_at: datetime


def list_devices(request: HttpRequest) -> list[Device]:
    """Return the user's sessions in all applications, newest first."""
    own = _own_record(request)
    path = _sessions_of(own["userId"])
    page = _call("GET", path)
    records = page["sessions"]
    while cursor := page.get("nextCursor"):
        page = _call("GET", f"{path}?cursor={quote(cursor, safe='')}")
        records += page["sessions"]
    return [
        Device(
            id=record["id"],
            current=record["id"] == own["id"],
            ip=record["client"].get("ip", ""),
            user_agent=record["client"].get("userAgent", ""),
            created_at=datetime.fromisoformat(record["createdAt"]),
            last_seen_at=datetime.fromisoformat(record["lastSeenAt"]),
        )
        for record in records
    ]


def log_out_device(request: HttpRequest, device_id: str) -> bool:
    """End one session, and return False unless it was live and this user's."""
    path = _sessions_of(_own_record(request)["userId"])
    if not (device_id.isascii() and device_id.isalnum() and len(device_id) < 64):
        return False
    try:
        _call("DELETE", f"{path}/{device_id}")
    except Problem as problem:
        if problem.code != "session_not_found":
            raise
        return False
    return True


def log_out_others(request: HttpRequest) -> int:
    """End the user's other sessions, and return their number."""
    own = _own_record(request)
    return int(_call("DELETE", f"{_sessions_of(own['userId'])}?except={own['id']}")["revoked"])


def log_out_everywhere(request: HttpRequest) -> int:
    """End all of the user's sessions, this one too, and return their number."""
    others = log_out_others(request)
    logout(request)
    return others + 1


def log_out_user(user: Any) -> int:
    """End all sessions of any user, for example after a password reset, and return their number."""
    return int(_call("DELETE", _sessions_of(get_config().users.user_id(user)))["revoked"])


alist_devices = sync_to_async(list_devices)
alog_out_device = sync_to_async(log_out_device)
alog_out_others = sync_to_async(log_out_others)
alog_out_everywhere = sync_to_async(log_out_everywhere)
alog_out_user = sync_to_async(log_out_user)


def _own_record(request: HttpRequest) -> Json:
    if request.user.is_authenticated and isinstance(request.session, SessionStore):
        record = request.session.browser.session
        if record and "userId" in record:
            return record
    raise PermissionDenied


def _sessions_of(user_id: str) -> str:
    return f"/v1/users/{quote(user_id, safe='')}/sessions"


@sensitive_variables()
def _call(method: str, path: str) -> Json:
    return get_config().api.call(method, path)
