"""Helpers for "my devices" and "log out everywhere". Each has an async twin whose name begins with "a".

Those that take a request raise PermissionDenied unless a user is logged in.
"""

from typing import Any

from asgiref.sync import sync_to_async
from django.contrib.auth import logout
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.views.decorators.debug import sensitive_variables

from .client import devices
from .client.api import Json
from .client.devices import Device as Device
from .config import get_config
from .store import SessionStore


@sensitive_variables()
def list_devices(request: HttpRequest) -> list[Device]:
    """Return the user's sessions in all applications, newest first."""
    return devices.list_devices(get_config().api, _current_record(request))


@sensitive_variables()
def log_out_device(request: HttpRequest, device_id: str) -> bool:
    """End one session, and return False unless it was live and this user's."""
    return devices.log_out_device(get_config().api, _current_record(request), device_id)


@sensitive_variables()
def log_out_others(request: HttpRequest) -> int:
    """End the user's other sessions, and return their number."""
    return devices.log_out_others(get_config().api, _current_record(request))


def log_out_everywhere(request: HttpRequest) -> int:
    """End all of the user's sessions, this one too, and return their number."""
    others = log_out_others(request)
    logout(request)
    return others + 1


@sensitive_variables()
def log_out_user(user: Any, note: str = "") -> int:
    """End all sessions of any user, for example after a change by SQL, and return their number. The note says why."""
    return devices.log_out_user(get_config().api, get_config().users.user_id(user), note)


alist_devices = sync_to_async(list_devices)
alog_out_device = sync_to_async(log_out_device)
alog_out_others = sync_to_async(log_out_others)
alog_out_everywhere = sync_to_async(log_out_everywhere)
alog_out_user = sync_to_async(log_out_user)


def _current_record(request: HttpRequest) -> Json:
    if request.user.is_authenticated and isinstance(request.session, SessionStore):
        record = request.session.browser.session
        if record and "userId" in record:
            return record
    raise PermissionDenied
