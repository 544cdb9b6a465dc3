"""Distinguishes an impersonation from a login. Django uses login() for both."""

import traceback
from typing import Any

from .client.api import Json
from .config import get_config
from .users import loaded_user

# django-hijack, django-loginas and django-su
KNOWN_MODULES = ("hijack.views", "loginas.utils", "django_su.views")


def is_impersonation(request: Any, record: Json | None, user: Any) -> bool:
    """Say whether logging in user, in place of the session record, begins, continues or ends an impersonation."""
    if not record or "userId" not in record:
        return False
    user_id = get_config().users.user_id(user)
    was_authenticated = hasattr(user, "backend")  # authenticate() sets it.
    if "impersonator" in record:
        # A login as the same user keeps the session's values, and with them the way back to the impersonator.
        return user_id == record["userId"] or not was_authenticated or _is_called_to_impersonate()
    is_staff = getattr(loaded_user(request), "is_staff", False)
    return user_id != record["userId"] and ((is_staff and not was_authenticated) or _is_called_to_impersonate())


def _is_called_to_impersonate() -> bool:
    """The libraries mark the session only after login(), so the caller is the only sign at this point."""
    prefixes = tuple(f"{name}." for name in (*KNOWN_MODULES, *get_config().impersonation_modules))
    callers = (
        f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}." for frame, _ in traceback.walk_stack(None)
    )
    return any(caller.startswith(prefixes) for caller in callers)
