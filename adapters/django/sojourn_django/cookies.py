"""request.COOKIES for a browser whose session cookie may be dead.

Django deletes a dead session cookie, so applications such as Wagtail take its presence for a session. Sojourn leaves
it in the browser, because deleting it could undo a login in another tab. So the test for its presence asks Sojourn.
"""

from collections.abc import Callable
from typing import Any

from django.conf import settings


class Cookies(dict[str, str]):
    """The cookies as received, except that the session's cookie is "in" them only if has_session() says so."""

    def __init__(self, received: dict[str, str], has_session: Callable[[], bool]) -> None:
        super().__init__(received)
        self._has_session = has_session

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) and (name != settings.SESSION_COOKIE_NAME or self._has_session())

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is a plain dict, which does not hold the session."""
        return dict, (dict(self),)
