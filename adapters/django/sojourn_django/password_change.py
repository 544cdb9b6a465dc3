"""Keeps the browser that changes its password logged in while its other requests overlap with the change.

Until the view returns, the session has the old hash, for which Django's get_user() flushes it. So the session gets
a note before the new password is saved.
"""

import time
from contextlib import suppress
from types import FrameType
from typing import Any

from .client.api import SojournError
from .client.browser import Browser
from .config import get_config
from .scope import running_scope

LONGEST_CHANGE_SECONDS = 300
HASH_CHECKS = ("django.contrib.auth.get_user", "django.contrib.auth.aget_user", "channels.auth.get_user")


def announce(user: Any) -> None:
    """Put the note into the running request's session, if that is this user's."""
    scope, config = running_scope(), get_config()
    browser = scope.cookie_session.browser if scope and scope.cookie_session else None
    if browser and browser.session and browser.session.get("userId") == config.users.user_id(user):
        with suppress(SojournError):  # The password changes anyway.
            note = {_note_name(): time.time()}
            Browser(config.api, [browser.token], passive=True).commit("save", set=note, touch=False)


def is_hash_check(caller: FrameType) -> bool:
    return f"{caller.f_globals.get('__name__')}.{caller.f_code.co_name}" in HASH_CHECKS


def may_be_under_way(token: str | None) -> bool:
    """Say whether a session has the note, or has been replaced since this request read it."""
    browser = Browser(get_config().api, [token])
    browser.read(touch=False)
    if browser.state != "user" or not browser.session:
        return True
    noted_at = browser.session["attributes"].get(_note_name())
    return isinstance(noted_at, int | float) and time.time() < noted_at + LONGEST_CHANGE_SECONDS


def _note_name() -> str:
    return get_config().api.options.namespace + ".password-change"
