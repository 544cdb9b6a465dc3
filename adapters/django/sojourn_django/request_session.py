"""The session of a request, whose cookie the middleware looks after."""

from hashlib import sha256
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.http import HttpRequest, parse_cookie
from django.views.decorators.debug import sensitive_variables

from .client.api import Json
from .client.browser import Browser
from .store import SessionStore

# django_otp.login() stores this and keeps the key, which would verify whoever else holds the cookie.
OTP_DEVICE = "otp_device_id"
OTP_METHOD = "otp"


class RequestSession(SessionStore):
    """request.session.

    login() calls cycle_key() or flush() before it says who logs in. So both wait, to see whether a login takes
    their place. They wait no longer than the middleware does: it sets request to None when it has finished.
    """

    def __init__(self, session_key: str | None = None, request: HttpRequest | None = None) -> None:
        received = _cookies(request) if request else [session_key]
        super().__init__(next(filter(self._validate_session_key, received), None))  # type: ignore[attr-defined]
        self.browser = Browser(self.config.api, received)
        self.request = request
        self.cycling = self.flushing = self._otp_pending = False

    def __setitem__(self, key: str, value: Any) -> None:
        if key == OTP_DEVICE and self.request:
            is_recorded = self.get(key) == value and OTP_METHOD in (self.browser.session or {}).get("authMethods", [])
            if self._login_begun or not is_recorded:  # A login starts the methods afresh.
                self._otp_pending = True
                self.cycle_key()
        super().__setitem__(key, value)

    @property
    def session_key(self) -> str | None:
        if self.cycling:
            self.create()
        return self._session_key

    def load(self) -> Json:
        if self.browser.outage:
            raise self.browser.outage  # An error page that asks for the user must not wait for a second timeout.
        self.finish_flush()
        return super().load()

    def cycle_key(self) -> None:
        self._loaded()
        self.cycling = self.modified = True
        if not self.request:
            self.create()

    def flush(self) -> None:
        self.cycling, self.flushing = False, True
        self._forget()
        if not self.request:
            self.finish_flush()

    @sensitive_variables()
    def finish_flush(self) -> None:
        if self.flushing:
            self.browser.commit("logout")
            self.flushing = False

    def log_in(self, user: Any, *, carry: bool = True) -> None:
        self.cycling = False
        if self.request and not self.browser.cookies and (csrf := self.request.COOKIES.get(settings.CSRF_COOKIE_NAME)):
            # Sojourn knows a double click by a cookie value that both clicks send, even one that opens nothing.
            self.browser.cookies = ["django-csrf-" + sha256(csrf.encode()).hexdigest()]
        super().log_in(user, carry=carry and not self.flushing)
        self.flushing = False

    def _write(self, intent: str) -> None:
        super()._write("renew" if self.cycling else intent)

    def _commit(self, intent: str, stored: dict[str, bytes], **fields: Any) -> Json:
        if intent != "login":
            self.finish_flush()
        if self._otp_pending and intent != "save" and self._has_otp_device():
            fields["authMethods"] = sorted({OTP_METHOD, *fields.get("authMethods", [])})
        result = super()._commit(intent, stored, **fields)
        self.cycling = self._otp_pending = False
        return result

    def _has_otp_device(self) -> bool:
        """Say whether django-otp will count the session's user as verified. request.user may be someone else."""
        device = getattr(getattr(self.request, "user", None), "otp_device", None)
        stored = self.get(OTP_DEVICE), self.get(SESSION_KEY)
        return bool(device and device.confirmed and stored == (device.persistent_id, str(device.user_id)))

    def _dropped(self) -> None:
        """Let the view answer. Another request has ended or replaced the session, which is no fault of this one."""

    def _client(self) -> Json:
        if not self.request:
            return {}
        ip, agent = self.config.client_ip(self.request) or "", self.request.META.get("HTTP_USER_AGENT", "")
        return {"ip": ip[:255], "userAgent": agent[:512]}


def _cookies(request: HttpRequest) -> list[str | None]:
    """Return the values of the session's cookie. A browser sends one for each domain and path that set it."""
    name, header = settings.SESSION_COOKIE_NAME, request.META.get("HTTP_COOKIE", "")
    if header.count(name) < 2:
        return [request.COOKIES.get(name)]
    return [parse_cookie(pair).get(name) for pair in header.split(";")]
