"""The middleware that takes the place of Django's SessionMiddleware."""

from typing import Any

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.sessions import middleware
from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.exception import response_for_exception
from django.http import HttpRequest, HttpResponse
from django.utils.cache import patch_vary_headers

from .client.api import Unavailable
from .config import get_config, logger
from .request_session import RequestSession
from .store import EXPIRY

WRONG_ENGINE = 'Set SESSION_ENGINE = "sojourn_django".'


class SessionMiddleware(middleware.SessionMiddleware):
    """Saves before the answer begins, answers an outage with 503, and does to the cookie what Sojourn says."""

    get_response: Any
    async_mode: bool

    def __init__(self, get_response: Any) -> None:
        if settings.SESSION_ENGINE != "sojourn_django":
            raise ImproperlyConfigured(WRONG_ENGINE)
        get_config()  # A bad setting stops the start-up, also where no system check runs.
        super().__init__(get_response)

    def __call__(self, request: HttpRequest) -> Any:
        if self.async_mode:
            return self.__acall__(request)
        self.process_request(request)
        try:
            response = self.get_response(request)
        except Unavailable:  # Django's error page has read the session too, as it does with CSRF_USE_SESSIONS.
            response = HttpResponse(status=503)
        return self.process_response(request, response)

    async def __acall__(self, request: Any) -> HttpResponse:
        """Do as __call__ does, and use a thread only to call Sojourn."""
        session = request.session = request._sojourn_session = RequestSession(request=request)
        try:
            response = await self.get_response(request)
        except Unavailable:
            response = HttpResponse(status=503)
        except BaseException:
            # Django cancels the view when the browser leaves. A logout counts all the same.
            await sync_to_async(session.finish_flush)()
            raise
        if request.session is session and not _has_work(session):
            return self.process_response(request, response)
        return await sync_to_async(self.process_response)(request, response)

    def process_request(self, request: Any) -> None:
        request.session = request._sojourn_session = RequestSession(request=request)

    def process_exception(self, request: Any, exception: Exception) -> HttpResponse | None:
        if not isinstance(exception, Unavailable):
            return None
        request._sojourn_session.browser.outage = exception
        return HttpResponse(status=503)  # process_response makes the page.

    def process_response(self, request: Any, response: HttpResponse) -> HttpResponse:
        session = getattr(request, "_sojourn_session", None)
        if session is not None:
            response = self._finish(request, session, response)
        if session is None or getattr(request, "session", None) is not session:
            response = super().process_response(request, response)  # The application has put its own there.
        if settings.SESSION_COOKIE_NAME in response.cookies:
            response.headers.setdefault("Cache-Control", "no-store")
        return response

    def unavailable(self, request: HttpRequest) -> HttpResponse:
        """Return the answer to an outage. A subclass may render its own, without the session or the user."""
        headers = {"Content-Type": "text/plain", "Retry-After": "1", "Cache-Control": "no-store"}
        return HttpResponse("Sessions are unavailable. Please try again.\n", status=503, headers=headers)

    def _finish(self, request: HttpRequest, session: RequestSession, response: HttpResponse) -> HttpResponse:
        session.flushing |= _is_missed_admin_logout(session)
        try:
            if _has_work(session) and not session.browser.outage:
                session.finish_flush()
                # As in Django, a request that fails saves nothing, and an empty session is not made.
                keeps = response.status_code < 500 and getattr(request, "session", None) is session
                if keeps and (session.keys() or not session.is_empty()):
                    session.save()
        except Unavailable as outage:
            session.browser.outage = outage
        except Exception as error:
            # The error page is made here, because it must carry the cookie of a login that succeeded.
            response = _instead(response, response_for_exception(request, error))
        session.request, session.cycling = None, False
        if session.browser.outage:
            # Without a session, a page would show a user as logged out, even if it caught the error.
            logger.error("%s", session.browser.outage)
            response = _instead(response, self.unavailable(request))
        _apply_cookie_action(session, response)
        if session.accessed:
            patch_vary_headers(response, ("Cookie",))
        return response


def _has_work(session: RequestSession) -> bool:
    must_save = session.modified or session.cycling or settings.SESSION_SAVE_EVERY_REQUEST
    return bool(must_save or session.flushing or _is_missed_admin_logout(session))


def _is_missed_admin_logout(session: RequestSession) -> bool:
    """The admin skips logout() if it sees no user, as with the cookie from before a change of key."""
    request = session.request
    if not request or request.method != "POST" or session.browser.session or not (match := request.resolver_match):
        return False
    passed_csrf_check = getattr(request, "csrf_processing_done", False)
    return passed_csrf_check and match.url_name == "logout" and match.app_names[-1:] == ["admin"]


def _instead(response: HttpResponse, other: HttpResponse) -> HttpResponse:
    """Return other, which closes the files of the response that it replaces."""
    other._resource_closers += response._resource_closers  # type: ignore[attr-defined]
    return other


def _apply_cookie_action(session: RequestSession, response: HttpResponse) -> None:
    cookie, name = session.browser.cookie_action, settings.SESSION_COOKIE_NAME
    scope: dict[str, Any] = {
        "path": settings.SESSION_COOKIE_PATH,
        "domain": settings.SESSION_COOKIE_DOMAIN,
        "samesite": settings.SESSION_COOKIE_SAMESITE,
    }
    if cookie["action"] == "clear":
        response.delete_cookie(name, **scope)
    elif cookie["action"] == "set":
        max_age = None if session.get_expire_at_browser_close() else cookie["maxAge"]
        if isinstance(session.get(EXPIRY), str):
            max_age = min(cookie["maxAge"], session.get_expiry_age())
        secure, httponly = settings.SESSION_COOKIE_SECURE, settings.SESSION_COOKIE_HTTPONLY
        response.set_cookie(name, max_age=max_age, secure=secure, httponly=httponly, **scope)
        # Python would quote an imported token that has "=" or "/".
        response.cookies[name].set(name, cookie["value"], cookie["value"])
