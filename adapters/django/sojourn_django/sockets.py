"""Closes a user's WebSockets in Django Channels when the session ends, on whichever replica that happens."""

import time
from copy import copy
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

from .client.sockets import Receive, Send, SocketWatcher
from .config import get_config
from .store import SessionStore

DISCONNECT_SECONDS = 15

_watcher_for = cache(SocketWatcher)


@cache
def install() -> None:
    """Extend the SessionMiddleware of Channels, which AuthMiddlewareStack contains, if Channels is installed."""
    if not find_spec("channels"):
        return
    from channels.sessions import SessionMiddleware

    channels_call = SessionMiddleware.__call__

    async def call(self: Any, scope: Any, receive: Receive, send: Send) -> Any:
        if scope.get("type") == "websocket" and "session" not in scope:
            self = copy(self)
            self.inner = partial(_serve, self.inner)
        return await channels_call(self, scope, receive, send)

    SessionMiddleware.__call__ = call


async def _serve(application: Any, scope: Any, receive: Receive, send: Send) -> Any:
    session = scope["session"]
    if not isinstance(session, SessionStore):
        return await application(scope, receive, send)

    def session_id() -> str | None:
        """A consumer may log in or out while its socket is open. A guest's socket stays open."""
        browser = session.browser
        return browser.session["id"] if browser.session and browser.state == "user" else None

    consumer = partial(_run_to_disconnect, application)
    return await _watcher_for(get_config().api).serve(session_id, consumer, scope, receive, send)


async def _run_to_disconnect(application: Any, scope: Any, receive: Receive, send: Send) -> None:
    """Drop what a consumer sends soon after the close. An error would skip its disconnect()."""
    closed_at = None

    async def send_unless_closed(message: Any) -> None:
        nonlocal closed_at
        try:
            await send(message)
        except ConnectionError:
            closed_at = closed_at or time.monotonic()
            if time.monotonic() > closed_at + DISCONNECT_SECONDS:
                raise  # Only an error stops a consumer that sends in a loop.

    await application(scope, receive, send_unless_closed)
