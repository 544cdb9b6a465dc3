"""A session engine that stores nothing. The benchmark uses it to show the best that any store could do.

The cookie is the user's primary key. Anyone can forge it, and every other value is lost when the request ends.
"""

from functools import cache
from typing import Any

from django.contrib.auth import BACKEND_SESSION_KEY, HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.backends.base import SessionBase

from accounts import user_named

KEY_PREFIX = "user-id-"  # Django ignores a key of fewer than 8 characters.


@cache
def auth_hash() -> str:
    """All users have the same password, and therefore the same hash."""
    return user_named("anyone").get_session_auth_hash()


class SessionStore(SessionBase):
    def load(self) -> dict[str, Any]:
        user_id = self.session_key.removeprefix(KEY_PREFIX)
        if not user_id.isdecimal():
            return {}
        return {SESSION_KEY: user_id, BACKEND_SESSION_KEY: "accounts.Backend", HASH_SESSION_KEY: auth_hash()}

    def save(self, must_create: bool = False) -> None:
        self._session_key = KEY_PREFIX + self.get(SESSION_KEY, "none")

    def create(self) -> None:
        self.modified = True

    def delete(self, session_key: str | None = None) -> None:
        pass
