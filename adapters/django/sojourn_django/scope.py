"""What the sessions of one request share while the session middleware handles it."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from .client.api import Unavailable

if TYPE_CHECKING:
    from .store import SessionStore


@dataclass(repr=False)
class RequestScope:
    request: Any  # None once the middleware has returned
    passive: bool
    is_subclassed: bool = False  # whether the application has its own process_response, which expects Django's errors
    cookie_session: "SessionStore | None" = None  # made from the cookie; a view may replace request.session
    stores: "list[SessionStore]" = field(default_factory=list)  # every store that was made during the request
    outage: Unavailable | None = None
    # The users whose sessions end with the request. The session that holds the user's new hash, if any, stays.
    revoked_users: dict[str, str | None] = field(default_factory=dict)
    # Writes that are made again when the request ends, because the view's transaction may have undone them
    repeats: list[Callable[[], None]] = field(default_factory=list)


current_scope: ContextVar[RequestScope | None] = ContextVar("sojourn_request_scope", default=None)


def running_scope() -> RequestScope | None:
    """A task that a view has started keeps the context variable after the request has ended."""
    scope = current_scope.get()
    return scope if scope and scope.request is not None else None
