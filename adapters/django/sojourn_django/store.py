"""The session engine's store, and its receiver of the login signal."""

import asyncio
import sys
from contextlib import suppress
from contextvars import ContextVar
from hashlib import sha256
from typing import Any
from weakref import ref

from asgiref.sync import sync_to_async
from django.conf import settings
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY, get_user
from django.contrib.auth.signals import user_logged_in
from django.contrib.sessions.backends.base import UpdateError
from django.core.exceptions import PermissionDenied
from django.dispatch import receiver
from django.http import HttpRequest, parse_cookie
from django.utils.functional import SimpleLazyObject
from django.views.decorators.debug import sensitive_variables

from . import password_change
from .attributes import encode
from .base_store import BaseStore
from .browsers import new_browser
from .client.api import Json
from .cookies import Cookies
from .impersonation import is_impersonation
from .scope import running_scope
from .users import loaded_user

# django_otp.login() stores this and keeps the key, which would verify whoever else holds the cookie.
OTP_DEVICE = "otp_device_id"
OTP_METHOD = "otp"

# The store that was last given a user. The signal of channels.auth.login() has no request to find it by.
_last_login_store: "ContextVar[ref[SessionStore]]" = ContextVar("sojourn_last_login_store")


class SessionStore(BaseStore):
    """A session that behaves as BaseStore does, except while it is request.session under the session middleware.

    login() calls cycle_key() or flush() before it says who logs in. So in a request both wait, to see whether a
    login takes their place. The middleware carries out what is still waiting when the view has returned.
    """

    def __init__(self, session_key: str | None = None) -> None:
        super().__init__(session_key)
        self.flush_pending = False  # whether flush() has been called, and the logout has not been sent yet
        self._otp_pending = False  # whether the next change of key records django-otp's factor
        self._login_begun = False  # whether a user has been stored, and the login has not been sent yet
        self.has_new_login = False  # whether this store has logged in a user who was not logged in before
        self._is_flush_deferred = False  # whether the session has an old hash, and ends only if this store writes
        self._pending_cycles = 0  # the calls of cycle_key() that are waiting
        self._flushed_record: Json | None = None
        self._was_found: bool | None = None  # whether the first read found a session, or None before it
        self._scope = running_scope()
        if self._scope:
            self._scope.stores.append(self)
            self.browser.passive = self._scope.passive

    @property
    def request(self) -> Any:
        """The running request whose session this is, or None."""
        request = self._scope.request if self._scope else None
        return request if getattr(request, "session", None) is self else None

    def use_cookies_of(self, request: HttpRequest) -> None:
        """Make this the request's own session. A browser sends a cookie for each domain and path that set one."""
        name, header = settings.SESSION_COOKIE_NAME, request.META.get("HTTP_COOKIE", "")
        received = [request.COOKIES.get(name)]
        if header.count(name) > 1:
            received = [parse_cookie(pair).get(name) for pair in header.split(";")]
        self._session_key = next(filter(self._validate_session_key, received), None)  # type: ignore[attr-defined]
        self.browser = new_browser(received, self._client, passive=self.browser.passive)
        if request.COOKIES.get(name) is not None:
            request.COOKIES = Cookies(request.COOKIES, self._came_with_session)

    def _came_with_session(self) -> bool:
        """Say whether the request's cookie opened a session. Until the session is read, it may have.

        Only the session middleware answers an outage with 503, and an event loop must not wait. Elsewhere, read it now.
        """
        if self._was_found is None and self.request and not asyncio._get_running_loop():
            self._stored_values()
        return self._was_found is not False

    def __setitem__(self, key: str, value: Any) -> None:
        if key == OTP_DEVICE and self.request:
            is_recorded = self.get(key) == value and OTP_METHOD in (self.browser.session or {}).get("authMethods", [])
            if self._login_begun or not is_recorded:  # A login starts the methods afresh.
                self._otp_pending = True
                self.cycle_key()
        super().__setitem__(key, value)
        self._note_login(key)

    async def aset(self, key: str, value: Any) -> None:
        await super().aset(key, value)
        self._note_login(key)

    @property
    def session_key(self) -> str | None:
        if self._must_change_key():
            self.create()
        return self._session_key

    def load(self) -> Json:
        if self.browser.outage and self.request:
            raise self.browser.outage  # An error page that asks for the user must not wait for a second timeout.
        self.finish_flush()
        values = super().load()
        if self._was_found is None:
            self._was_found = self.browser.state != "none"
        return values

    def cycle_key(self) -> None:
        self._stored_values()
        self._pending_cycles += 1
        self.modified = True
        if not self.request:
            with suppress(UpdateError):  # The session has ended. As in Django, a login may still follow.
                self.create()

    def flush(self) -> None:
        if password_change.is_hash_check(sys._getframe(1)):
            self._flush_for_old_hash()
        else:
            self._flush()

    async def aflush(self) -> None:
        is_hash_check = password_change.is_hash_check(sys._getframe(1))
        await sync_to_async(self._flush_for_old_hash if is_hash_check else self.flush)()

    def _flush_for_old_hash(self) -> None:
        if password_change.may_be_under_way(self.browser.token):
            self._reset()
            self._is_flush_deferred = True
        else:
            self._flush()

    def _flush(self) -> None:
        self._is_flush_deferred = False
        if not (self.request or self.flush_pending):
            self._pending_cycles = 0
            super().flush()
            return
        self._flushed_record = self.browser.session or self._flushed_record
        self._pending_cycles = 0
        self.flush_pending = True
        self._reset()
        if not self.request:
            self.finish_flush()

    @sensitive_variables()
    def finish_flush(self) -> None:
        if self.flush_pending:
            self.browser.commit("logout")
            self.flush_pending = False
            self._flushed_record = None

    def needs_save(self) -> bool:
        saves_always = settings.SESSION_SAVE_EVERY_REQUEST and not self.browser.passive
        return bool(self.modified or self._pending_cycles or saves_always)

    def save_for_response(self) -> None:
        """Save as Django's middleware does. As there, an empty session is not made."""
        if not self.keys() and self.is_empty():
            return
        has_cookie = self.browser.cookie_action["action"] == "set"
        if not has_cookie or self._must_change_key() or encode(self._session, self.serializer) != self._stored_values():
            self._write("save", resendCookie=True)

    @sensitive_variables()
    def undo_login(self) -> None:
        """End the login of a request that has failed, and give the browser no cookie for it."""
        self.has_new_login = False
        self.browser.cookie_action = {"action": "keep"}
        token = self.browser.token
        self._reset()
        new_browser([token]).commit("logout")

    def log_in(self, user: Any, intent: str = "login", *, carry: bool = True) -> None:
        self._resume_flush()
        request, is_new_user = self.request, self._has_new_user()
        self._login_begun = False
        self._pending_cycles = 0
        if request and not self.browser.cookies and (csrf := request.COOKIES.get(settings.CSRF_COOKIE_NAME)):
            # Sojourn detects a double click if both clicks send the same cookie value, which need not be a token.
            self.browser.cookies = ["django-csrf-" + sha256(csrf.encode()).hexdigest()]
        if request and is_impersonation(request, self.browser.session or self._flushed_record, user):
            intent = "renew"
        super().log_in(user, intent, carry=carry and not self.flush_pending)
        self.flush_pending = False
        self._flushed_record = None
        self.has_new_login |= is_new_user and request is not None

    def _resume_flush(self) -> None:
        self.flush_pending |= self._is_flush_deferred
        self._is_flush_deferred = False

    def _note_login(self, key: str) -> None:
        if key == SESSION_KEY:
            self._login_begun = True
            _last_login_store.set(ref(self))

    def _must_change_key(self) -> bool:
        """Say whether a call of cycle_key() is waiting, other than Django's call after a change of SECRET_KEY.

        Django makes that call in whichever request comes first, so a new key would log the page's other requests out.
        """
        if self._pending_cycles != 1 or not settings.SECRET_KEY_FALLBACKS:
            return self._pending_cycles > 0
        user = loaded_user(self.request)
        old_hashes: list[str] = getattr(user, "get_session_auth_fallback_hash", list)()
        was_old = any(self.has_stored(HASH_SESSION_KEY, old) for old in old_hashes)
        return not was_old or self.has_stored(HASH_SESSION_KEY, self.get(HASH_SESSION_KEY))

    def _write(self, intent: str, **fields: Any) -> None:
        super()._write("renew" if self._must_change_key() else intent, **fields)

    def _commit(self, intent: str, stored: dict[str, bytes], **fields: Any) -> Json:
        self._resume_flush()
        if "userId" not in fields:
            self.finish_flush()
        if self._otp_pending and intent != "save" and self._has_otp_device():
            fields["authMethods"] = sorted({OTP_METHOD, *fields.get("authMethods", [])})
        result = super()._commit(intent, stored, **fields)
        self._pending_cycles = 0
        self._otp_pending = False
        return result

    def _has_otp_device(self) -> bool:
        """Say whether django-otp will count the session's user as verified. request.user may be someone else."""
        device = getattr(getattr(self.request, "user", None), "otp_device", None)
        stored = self.get(OTP_DEVICE), self.get(SESSION_KEY)
        return bool(device and device.confirmed and stored == (device.persistent_id, str(device.user_id)))

    def _on_dropped(self, intent: str) -> None:
        """Another request has ended or replaced the session. Raise UpdateError only where Django would.

        Django raises it in save(), if the session was live when it was read. allauth stops a social login by it.
        """
        is_interrupted_save = intent == "save" and self.browser.session and self.browser.state != "late"
        if is_interrupted_save or not (self.request and self._scope) or self._scope.is_subclassed:
            super()._on_dropped(intent)

    def _client(self) -> Json:
        if not self.request:
            return {}
        ip, agent = self.config.client_ip(self.request) or "", self.request.META.get("HTTP_USER_AGENT", "")
        return {"ip": ip[:255], "userAgent": agent[:512]}


def record_second_factor(request: HttpRequest, method: str) -> None:
    """Add a method such as "otp" to the login and change the key, or raise PermissionDenied if there is no login."""
    session = request.session
    if not (request.user.is_authenticated and isinstance(session, SessionStore) and SESSION_KEY in session):
        raise PermissionDenied
    if session._commit("renew", session._stored_values(), authMethods=[method])["outcome"] != "saved":
        raise PermissionDenied


arecord_second_factor = sync_to_async(record_second_factor)


# login() changes the key before it stores the user, and not at all for the same user. So the signal is used.
# It connects before any application is ready, so other receivers see the new key, and never a refused login.
@receiver(user_logged_in)
def _on_login(user: Any, request: Any = None, **_: Any) -> None:
    session = _store_without_request(user) if request is None else getattr(request, "session", None)
    # Libraries for token authentication send the signal without calling login().
    if isinstance(session, SessionStore) and session._login_begun:
        try:
            session.log_in(user)
        except Exception:
            if hasattr(request, "user"):
                request.user = SimpleLazyObject(lambda: get_user(request))
            raise


def _store_without_request(user: Any) -> SessionStore | None:
    """A socket cannot set a cookie, so a second login of the same user keeps the key."""
    store = _last_login_store.get(lambda: None)()
    is_new_login = store is not None and store._login_begun and store._has_new_user()
    return store if store and is_new_login and store[SESSION_KEY] == user._meta.pk.value_to_string(user) else None
