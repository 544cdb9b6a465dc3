"""Starlette's own SessionMiddleware, which libraries such as SQLAdmin and NiceGUI add by themselves.

It would hide Sojourn's session or overwrite its cookie. So if both use one cookie name, Sojourn's runs in its place.
"""

from typing import Any

from starlette.middleware.sessions import SessionMiddleware as Stock
from starlette.types import Receive, Scope, Send

from .client.api import warn_once

SERVED = "sojourn.served"  # in the scope: the Sojourn middleware that serves the request, and its session
SEPARATE = (
    "Starlette's own SessionMiddleware keeps a separate session, which no lock or revocation reaches. "
    "To join them, give both one session_cookie, and add Sojourn's to the outermost application."
)
STRICTER = "Starlette's own SessionMiddleware gives way to Sojourn's, so set its stricter %s on Sojourn's."

_stock_call = Stock.__call__


def install() -> None:
    """Change the class, since a library offers no hook. An application without Sojourn's middleware sees no change."""
    Stock.__call__ = _call  # type: ignore[method-assign,assignment]


async def _call(stock: Stock, scope: Scope, receive: Receive, send: Send) -> None:
    outer, _ = scope.get(SERVED, (None, None))
    for ours in filter(None, (outer, _sojourn_inside(stock))):
        if ours.session_cookie == stock.session_cookie:
            _refuse_stricter_settings(stock, ours)
            return await ours.run(stock.app, scope, receive, send)  # type: ignore[no-any-return]
    if outer:
        warn_once(SEPARATE)
    await _stock_call(stock, scope, receive, send)


def _sojourn_inside(stock: Stock) -> Any:
    from .middleware import SessionMiddleware  # It imports this module.

    app: Any = stock.app
    while app is not None and not isinstance(app, SessionMiddleware):
        app = getattr(app, "app", None)
    return app


def _refuse_stricter_settings(stock: Stock, ours: Any) -> None:
    for flag, setting in (("; secure", "https_only"), ("samesite=strict", "same_site")):
        if flag in stock.security_flags and flag not in ours.cookie_flags:
            raise ValueError(STRICTER % setting)
    if stock.max_age and ours.max_age and stock.max_age < ours.max_age and stock.max_age != 14 * 86400:  # its default
        raise ValueError(STRICTER % "max_age")
