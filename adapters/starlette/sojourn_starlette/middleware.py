"""The middleware that takes the place of Starlette's SessionMiddleware."""

import asyncio
import contextvars
import inspect
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, TypeVar

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import sessions
from starlette.requests import cookie_parser
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import stock
from .client.api import Json, Unavailable, logger, warn_once
from .client.browser import Browser
from .client.dict_session import DictSession, Refusal, TrackedDict
from .client.options import InvalidOption
from .client.settings import Settings
from .client.sockets import SocketWatcher

T = TypeVar("T")

# Calls to Sojourn have threads of their own, so that an outage cannot use up those of the application.
_threads = ThreadPoolExecutor(64, "sojourn")


async def in_thread(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    call = partial(contextvars.copy_context().run, function, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_threads, call)


class Session(TrackedDict, sessions.Session):
    """request.session."""

    sojourn: DictSession

    async def save(self) -> None:
        if self.sojourn.browser.outage:
            raise self.sojourn.browser.outage
        if self.modified or self.sojourn.has_user_been_removed():
            await in_thread(self.sojourn.save, modified=self.modified, resend_cookie=self.sojourn.lifetime is not None)


class SessionMiddleware:
    """Takes the arguments of Starlette's SessionMiddleware, and Sojourn's settings: url, api_key, user_key and more."""

    def __init__(
        self,
        app: ASGIApp,
        secret_key: object = None,
        session_cookie: str = "session",
        max_age: int | None = 14 * 24 * 60 * 60,
        path: str = "/",
        same_site: Literal["lax", "strict", "none"] = "lax",
        https_only: bool = False,
        domain: str | None = None,
        partitioned: bool = False,
        **settings: Any,
    ) -> None:
        self.app, self.session_cookie, self.max_age = app, session_cookie, max_age
        flags = {"secure": https_only, f"domain={domain}": domain is not None, "partitioned": partitioned}
        self.cookie_flags = "; ".join([f"path={path}; httponly; samesite={same_site}", *filter(flags.get, flags)])
        self._given, self._started = settings, False
        stock.install()
        if secret_key is not None:
            logger.warning("SessionMiddleware's secret_key has no effect, because the cookie holds only a token.")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.run(self.app, scope, receive, send)

    async def run(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        """Run app with the session. A request comes here again from Starlette's own middleware; see stock.py."""
        if not self._started:
            await self._start(scope, receive, send)
        if scope["type"] not in ("http", "websocket"):
            return await app(scope, receive, send)
        owner, session = scope.get(stock.SERVED, (None, None))
        if owner is self:
            scope["session"] = session
            return await app(scope, receive, send)
        if type(scope.get("session")) is sessions.Session:
            warn_once(stock.SEPARATE)
            scope = dict(scope)  # Otherwise that middleware would put Sojourn's values in its signed cookie.
        session = scope["session"] = self._new_session(scope)
        scope[stock.SERVED] = self, session
        try:
            if session.sojourn.browser.cookies:
                await in_thread(session.sojourn.read, partial(self._find_login, asyncio.get_running_loop()))
        except Unavailable as outage:
            if scope["type"] == "websocket" and "websocket.http.response" not in scope.get("extensions", {}):
                return await send({"type": "websocket.close", "code": 1013})
            return await self.error_response(outage)(scope, receive, send)
        if scope["type"] == "http":
            await self._serve(app, session, scope, receive, send)
        elif session.sojourn.user is not None and (record := session.sojourn.browser.session):
            passive = session.sojourn.browser.passive
            await self._watcher.serve(lambda: record["id"], app, scope, receive, send, passive=passive)
        else:
            await app(scope, receive, send)

    def error_response(self, error: Unavailable | Refusal) -> Response:
        """Return the answer to an outage, a refused login or a missing one. A subclass may render its own."""
        if isinstance(error, Refusal):
            return PlainTextResponse(str(error), error.status)
        logger.error("%s", error)
        headers = {"Retry-After": "1", "Cache-Control": "no-store"}
        return PlainTextResponse("Sessions are unavailable. Please try again.", 503, headers)

    async def _start(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Check the settings. An error from __init__ would not stop a server, which takes it for a missing lifespan."""
        try:
            try:
                settings = await in_thread(Settings, self._given, "starlette")
            except InvalidOption as error:
                raise ValueError(f"Sojourn's setting {error.args[0].lower()} {error.args[1]}.") from None
            await in_thread(settings.check_at_start, "max_age", self.max_age)
        except Exception as error:
            if scope["type"] == "lifespan":
                await receive()
                await send({"type": "lifespan.startup.failed", "message": str(error)})
            raise
        self.settings = settings
        self._watcher = SocketWatcher(settings.api)
        self._started = True

    def _new_session(self, scope: Scope) -> Session:
        headers = Headers(scope=scope)
        # A browser sends one value for each domain and path that has set the cookie.
        pairs = [pair for pair in ";".join(headers.getlist("cookie")).split(";") if self.session_cookie in pair]
        cookies = [cookie_parser(pair).get(self.session_cookie) for pair in pairs]
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        browser = Browser(self.settings.api, cookies, passive=self.settings.is_passive(path))
        client = {"ip": (scope.get("client") or [""])[0], "userAgent": headers.get("user-agent", "")[:512]}
        session = Session()
        session.sojourn = DictSession(self.settings, session, json, browser, client)
        session.sojourn.lifetime = self.max_age
        return session

    def _find_login(self, loop: asyncio.AbstractEventLoop, user_id: str) -> Json:
        user = self.settings.find_user and self.settings.find_user(user_id)
        if inspect.iscoroutine(user):
            user = asyncio.run_coroutine_threadsafe(user, loop).result()
        return {str(self.settings.user_key): user}

    async def _serve(self, app: ASGIApp, session: Session, scope: Scope, receive: Receive, send: Send) -> None:
        started = False
        failure: Exception | None = None

        async def send_with_cookie(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message.setdefault("headers", [])
                self._add_headers(session, MutableHeaders(scope=message))
            await send(message)

        async def save_and_send(message: Message) -> None:
            nonlocal failure
            if message["type"] == "http.response.start":
                try:
                    await session.save()
                except Exception as error:
                    failure = error  # The application may wrap what is raised here in another exception.
                    raise
            await send_with_cookie(message)

        try:
            await app(scope, receive, save_and_send)
        except Exception as error:
            failure = failure or error
            if not started:
                await in_thread(session.sojourn.withdraw_login)
            if not started and isinstance(failure, Unavailable | Refusal):
                return await self.error_response(failure)(scope, receive, send_with_cookie)
            if not started and session.sojourn.browser.cookie_action["action"] != "keep":
                # Starlette's own error page would lack the new cookie, and the old one is no longer valid.
                await PlainTextResponse("Internal Server Error", 500)(scope, receive, send_with_cookie)
            raise

    def _add_headers(self, session: Session, headers: MutableHeaders) -> None:
        if session.accessed:
            headers.add_vary_header("Cookie")
        cookie = session.sojourn.browser.cookie_action
        if cookie["action"] == "keep":
            return
        if cookie["action"] == "clear":
            value = "null; expires=Thu, 01 Jan 1970 00:00:00 GMT"
        elif self.max_age is None:
            value = cookie["value"]
        else:
            value = f"{cookie['value']}; Max-Age={min(cookie['maxAge'], self.max_age)}"
        headers.append("Set-Cookie", f"{self.session_cookie}={value}; {self.cookie_flags}")
        headers.setdefault("Cache-Control", "no-store")
