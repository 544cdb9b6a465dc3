"""Extends Django's own SessionMiddleware, so that MIDDLEWARE and the applications' subclasses need no change.

An engine cannot reach the response. But Sojourn decides about the cookie, and an outage must be a 503. So this module
wraps the methods of Django's class. Under any other engine, each wrapper only calls Django's method.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.sessions import middleware
from django.contrib.sessions.backends.base import UpdateError
from django.core.handlers.exception import response_for_exception
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import patch_vary_headers

from . import checks, revocation
from .base_store import EXPIRY
from .client.api import Json, Unavailable, logger
from .config import get_config
from .scope import RequestScope, current_scope, running_scope
from .store import SessionStore

_stock: Any = middleware.SessionMiddleware
_stock_init, _stock_call, _stock_acall = _stock.__init__, _stock.__call__, _stock.__acall__
_stock_process_request, _stock_process_response = _stock.process_request, _stock.process_response
_connect_receivers = cache(revocation.connect)


class SessionMiddleware(middleware.SessionMiddleware):
    """The same as Django's. A subclass of either may override unavailable()."""


def _init(self: Any, get_response: Any) -> None:
    _stock_init(self, get_response)
    if _uses_sojourn(self):
        _start()


def _call(self: Any, request: HttpRequest) -> Any:
    if self.async_mode or not _opens_scope(self, request):
        return _stock_call(self, request)
    with _scope_of(self, request) as scope:
        failed = True
        try:
            response = self.process_request(request)
            try:
                response = response or self.get_response(request)
            except Unavailable as outage:  # Django's error page has read the session too, as with CSRF_USE_SESSIONS.
                scope.outage = outage
                response = self.unavailable(request)
            response = self.process_response(request, response)
            failed = isinstance(response, HttpResponseBase) and response.status_code >= 500
            return response
        finally:
            _close(scope, failed)


async def _acall(self: Any, request: HttpRequest) -> Any:
    """Do as _call does. Use a thread only to call Sojourn, or a subclass's method."""
    if not _opens_scope(self, request):
        return await _stock_acall(self, request)
    is_plain = type(self).process_request is _process_request and type(self).process_response is _process_response
    with _scope_of(self, request) as scope:
        failed = True
        try:
            response = self.process_request(request) if is_plain else await sync_to_async(self.process_request)(request)
            try:
                response = response or await self.get_response(request)
            except Unavailable as outage:
                scope.outage = outage
                response = HttpResponse(status=503)
            if is_plain and not _may_call_sojourn(scope):
                response = self.process_response(request, response)
            else:
                response = await sync_to_async(self.process_response)(request, response)
            failed = isinstance(response, HttpResponseBase) and response.status_code >= 500
            return response
        finally:  # Django cancels the view when the browser leaves. A logout must still be sent.
            has_ending = any(s.flush_pending or (failed and s.has_new_login) for s in scope.stores)
            if has_ending or scope.revoked_users or scope.repeats:
                await sync_to_async(_close)(scope, failed)


def _process_request(self: Any, request: Any) -> None:
    _stock_process_request(self, request)
    if isinstance(request.session, SessionStore):
        request.session.use_cookies_of(request)
        if scope := running_scope():
            scope.cookie_session = request.session


def _process_exception(self: Any, request: HttpRequest, exception: Exception) -> HttpResponse | None:
    if not isinstance(exception, Unavailable):
        return None
    if scope := running_scope():
        scope.outage = exception
    return self.unavailable(request)  # type: ignore[no-any-return]


def _process_response(self: Any, request: HttpRequest, response: HttpResponse) -> Any:
    if not isinstance(response, HttpResponseBase):  # A test's helper may answer with None or a mock.
        return _stock_process_response(self, request, response)
    scope, session = running_scope(), getattr(request, "session", None)
    if scope is None or scope.request is not request:  # A test has called this method directly.
        scope = RequestScope(request, passive=False)
    if isinstance(session, SessionStore):
        response = _finish(self, scope, session, response)
    else:  # The application has put another engine's session there, or none.
        if scope.cookie_session:
            response = _finish(self, scope, scope.cookie_session, response)
        response = _stock_process_response(self, request, response)
    if _uses_sojourn(self) and settings.SESSION_COOKIE_NAME in response.cookies:
        response.headers.setdefault("Cache-Control", "no-store")
    return response


def _unavailable(self: Any, request: HttpRequest) -> HttpResponse:
    """Return the answer to an outage. A subclass may render its own, without the session or the user."""
    headers = {"Content-Type": "text/plain", "Retry-After": "1", "Cache-Control": "no-store"}
    return HttpResponse("Sessions are unavailable. Please try again.\n", status=503, headers=headers)


def _uses_sojourn(self: Any) -> bool:
    store = getattr(self, "SessionStore", None)
    return isinstance(store, type) and issubclass(store, SessionStore)


def _opens_scope(self: Any, request: HttpRequest) -> bool:
    """An application may have a second subclass in MIDDLEWARE, for a cookie of its own."""
    scope = running_scope()
    return _uses_sojourn(self) and not (scope and scope.request is request)


def _start() -> None:
    checks.log_once(get_config())  # A bad setting raises here, and stops the start-up.
    _connect_receivers()


@contextmanager
def _scope_of(self: Any, request: HttpRequest) -> Iterator[RequestScope]:
    _start()  # Without the entry in INSTALLED_APPS, Django's __init__ has imported this module, so _init has not run.
    is_subclassed = type(self).process_response is not _process_response
    scope = RequestScope(request, get_config().is_passive(request), is_subclassed)
    token = current_scope.set(scope)
    try:
        yield scope
    finally:
        scope.request = scope.cookie_session = None
        scope.stores = []
        current_scope.reset(token)


def _may_call_sojourn(scope: RequestScope) -> bool:
    session = scope.cookie_session
    if session is None or session.request is None or scope.outage or session.browser.outage:
        return True
    return session.needs_save() or _is_missed_admin_logout(session) or any(s.flush_pending for s in scope.stores)


def _finish(self: Any, scope: RequestScope, session: SessionStore, response: HttpResponse) -> HttpResponse:
    """Save before the answer begins, answer an outage with 503, and do to the cookie what Sojourn says."""
    request = scope.request
    cookie_session = scope.cookie_session or session
    session.flush_pending |= _is_missed_admin_logout(session)
    outage = scope.outage or session.browser.outage or cookie_session.browser.outage
    try:
        if not outage:
            for store in (*scope.stores, session):
                store.finish_flush()
            # As in Django, a request that fails saves nothing.
            if response.status_code < 500 and getattr(request, "session", None) is session and session.needs_save():
                with suppress(UpdateError):
                    session.save_for_response()
    except Unavailable as error:
        outage = error
    except Exception as error:
        # The error page is made here, because it must carry the cookie of a logout or a change of key.
        response = _replace_response(response, response_for_exception(request, error))
    if outage:
        # Without a session, a page would show a user as logged out, even if it caught the error.
        logger.error("%s", outage)
        scope.outage = outage
        response = _replace_response(response, self.unavailable(request))
    if response.status_code >= 500:
        _undo_logins(scope)
    cookie_source = cookie_session if session.browser.cookie_action["action"] == "keep" else session
    _apply_cookie_action(cookie_source, response)
    if session.accessed or cookie_session.accessed:
        patch_vary_headers(response, ("Cookie",))
    return response


def _close(scope: RequestScope, failed: bool) -> None:
    """Send the pending logouts and revocations, even if process_response has not run or is overridden."""
    try:
        if not scope.outage:
            for store in scope.stores:
                store.finish_flush()
    finally:
        if failed:
            _undo_logins(scope)
        revocation.finish(scope)
        for write in scope.repeats:
            write()


def _undo_logins(scope: RequestScope) -> None:
    """The view may have failed before it stored what restricts the login, such as a pending second factor."""
    for store in scope.stores:
        if store.has_new_login:
            with suppress(Unavailable):  # Nobody gets its token, so the session can be left to expire.
                store.undo_login()


def _is_missed_admin_logout(session: SessionStore) -> bool:
    """The admin skips logout() if it sees no user, as with the cookie from before a change of key."""
    request = session.request
    if not request or request.method != "POST" or session.browser.session or not (match := request.resolver_match):
        return False
    passed_csrf_check = getattr(request, "csrf_processing_done", False)
    return bool(passed_csrf_check and match.url_name == "logout" and match.app_names[-1:] == ["admin"])


def _replace_response(response: HttpResponse, other: HttpResponse) -> HttpResponse:
    """Return other, which closes the files of the response that it replaces."""
    other._resource_closers += response._resource_closers  # type: ignore[attr-defined]
    return other


def _apply_cookie_action(session: SessionStore, response: HttpResponse) -> None:
    cookie, name = session.browser.cookie_action, settings.SESSION_COOKIE_NAME
    options: Json = {
        "path": settings.SESSION_COOKIE_PATH,
        "domain": settings.SESSION_COOKIE_DOMAIN,
        "samesite": settings.SESSION_COOKIE_SAMESITE,
    }
    if cookie["action"] == "clear":
        response.delete_cookie(name, **options)
    elif cookie["action"] == "set":
        if not session.get_expire_at_browser_close():
            # The cookie of another application's login keeps that application's lifetime.
            is_foreign = session.browser.shared and EXPIRY not in session
            options["max_age"] = cookie["maxAge"] if is_foreign else min(cookie["maxAge"], session.lifetime())
        secure, httponly = settings.SESSION_COOKIE_SECURE, settings.SESSION_COOKIE_HTTPONLY
        response.set_cookie(name, secure=secure, httponly=httponly, **options)
        # Python would quote an imported token that has "=" or "/".
        response.cookies[name].set(name, cookie["value"], cookie["value"])


_stock.__init__ = _init
_stock.__call__ = _call
_stock.__acall__ = _acall
_stock.process_request = _process_request
_stock.process_exception = _process_exception
_stock.process_response = _process_response
_stock.unavailable = _unavailable
