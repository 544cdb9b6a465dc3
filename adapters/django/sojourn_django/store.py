"""The session engine. Its async methods are Django's, which run these in a thread."""

from typing import Any

from asgiref.sync import sync_to_async
from django.contrib.auth import SESSION_KEY, get_user
from django.contrib.auth.signals import user_logged_in
from django.contrib.sessions.backends.base import CreateError, SessionBase, UpdateError
from django.core.exceptions import PermissionDenied
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject
from django.views.decorators.debug import sensitive_variables

from .attributes import AttributeRejected, changes, decode, encode, rejected
from .client.api import Json, Problem, SojournError
from .client.browser import Browser
from .config import get_config, warn_once
from .users import LOGIN_NAMES, LOGIN_OWNER, login_to_show

EXPIRY = "_session_expiry"
MAX_IDLE_SECONDS = 400 * 86400
CUT_TO_POLICY = (
    "Django asks for longer sessions than the idle timeout of Sojourn's policy %r, and gets %d s. "
    "Lengthen the policy's, or shorten SESSION_COOKIE_AGE or set_expiry()."
)
FOREIGN_LOGIN = (
    'A login that Django did not make is ignored. To accept such logins, set SOJOURN["SHARED_LOGIN"] = True.'
)
REFUSALS = {"user_locked": "This account is locked.", "session_limit": "This account has too many sessions."}


class LoginRefused(SojournError, PermissionDenied):
    """login() failed, which Django shows as a 403. code is "user_locked", "session_limit" or "ended"."""

    def __init__(self, code: str) -> None:
        super().__init__(REFUSALS.get(code, "This login has been ended."))
        self.code = code


class SessionStore(SessionBase):
    """A session whose key is Sojourn's token. Only log_in makes one for a user."""

    serializer: Any
    _session: Json
    _session_cache: Json
    _session_key: str | None

    def __init__(self, session_key: str | None = None) -> None:
        super().__init__(session_key)
        self.config = get_config()
        self.browser = Browser(self.config.api, [self._session_key])
        self._login_begun = False
        self._stored: dict[str, bytes] | None = None  # the values as Sojourn has them, or None before the read

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self._login_begun |= key == SESSION_KEY

    async def aset(self, key: str, value: Any) -> None:
        await super().aset(key, value)
        self._login_begun |= key == SESSION_KEY

    @sensitive_variables()
    def exists(self, session_key: str | None) -> bool:
        browser = Browser(self.config.api, [session_key])
        browser.read(touch=False)
        return browser.state in ("user", "visitor")

    @sensitive_variables()
    def load(self) -> Json:
        self.browser.read()
        values = self._accept()
        expiry = values.get(EXPIRY)
        # Sojourn's idle timeout slides, so a fixed date is checked here.
        if isinstance(expiry, str) and self.get_expiry_age(expiry=expiry) < 0:
            self.flush()
            return {}
        return values

    def create(self) -> None:
        self._write("renew")
        self.modified = True

    def save(self, must_create: bool = False) -> None:
        self._loaded()
        if must_create and self.browser.session:
            raise CreateError
        self._write("save")

    @sensitive_variables()
    def delete(self, session_key: str | None = None) -> None:
        # A logout follows a change of key. Deleting a key that has been replaced must not end its successor.
        keys = self.browser.cookies if session_key is None else [session_key]
        Browser(self.config.api, filter(self.exists, keys)).commit("logout")

    @sensitive_variables()
    def flush(self) -> None:
        self.browser.commit("logout")
        self.browser = Browser(self.config.api, [])
        self._forget()

    async def aflush(self) -> None:
        await sync_to_async(self.flush)()

    def cycle_key(self) -> None:
        self.create()

    async def acycle_key(self) -> None:
        await sync_to_async(self.cycle_key)()

    @classmethod
    def clear_expired(cls) -> None:
        """Do nothing: Sojourn's janitor removes expired sessions."""

    def log_in(self, user: Any, *, carry: bool = True) -> None:
        """Replace the session by a new one of the user whom django.contrib.auth.login() has just stored."""
        self._login_begun = False
        stored = {name: text for name, text in self._loaded().items() if name not in LOGIN_NAMES}
        try:
            user_id = self._session[LOGIN_OWNER] = self.config.users.user_id(user)
            result = self._commit("login", stored, userId=user_id, carry=carry)
            if result["outcome"] != "saved":
                raise LoginRefused(result["reason"])
        except Exception:
            self._session_cache = self._accept()
            raise
        # Sojourn says which values carry over. The view may hold on to a list or a dict, so each stays the same object.
        self._session_cache = {name: self._session.get(name, value) for name, value in self._accept().items()}
        self._stored = encode(self._session, self.serializer)

    def _loaded(self) -> dict[str, bytes]:
        """Return the stored values, after reading them if need be. Django's clear() fills the cache without a read."""
        if self._stored is None:
            cache = getattr(self, "_session_cache", None)
            values = self.load()
            self._session_cache = values if cache is None else cache
        return self._stored or {}

    def _accept(self) -> Json:
        """Take Sojourn's last answer as the stored state, and return the values that Django is to see."""
        prefix, raw = self.config.prefix, self.browser.session["attributes"] if self.browser.session else {}
        values = decode(raw, prefix, self.serializer)
        login = {name: values.pop(name, None) for name in (*LOGIN_NAMES, LOGIN_OWNER) if prefix + name in raw}
        if self.browser.state == "user" and self.browser.session:
            values |= login_to_show(login, self.browser.session["userId"], self.browser.shared, self.config.users)
            if not login and not self.config.api.options.shared_login:
                warn_once(FOREIGN_LOGIN)
        self._session_key, self._stored = self.browser.token, encode(values, self.serializer)
        return values

    def _forget(self) -> None:
        self.clear()
        self.browser.session = self.browser.token = self._session_key = None
        self._stored = {}

    def _write(self, intent: str) -> None:
        if SESSION_KEY in self._loaded() and SESSION_KEY not in self._session:
            # In Django, clear() logs the user out. A Sojourn session never loses its user, so it must end.
            values = self._session
            self.flush()
            self.update(values)
        if self._commit(intent if self.browser.session else "save", self._loaded())["outcome"] != "saved":
            self._dropped()

    def _dropped(self) -> None:
        raise UpdateError

    def _client(self) -> Json:
        return {}

    @sensitive_variables()
    def _commit(self, intent: str, stored: dict[str, bytes], **fields: Any) -> Json:
        """Send an intent with the values that differ from stored."""
        encoded = encode(self._session, self.serializer)
        if intent != "login" and encoded.get(SESSION_KEY) not in (None, stored.get(SESSION_KEY)):
            raise AttributeRejected(f"Only django.contrib.auth.login() may set the session attribute {SESSION_KEY!r}.")
        is_new = intent == "login" or not self.browser.session
        if intent == "save" and not is_new and encoded == stored:
            return {"outcome": "saved"}
        if is_new:
            fields |= {"policy": self.config.api.options.policy, "client": self._client()}
        if is_new or encoded.get(EXPIRY) != stored.get(EXPIRY):
            idle = max(1, min(int(self.get_expiry_age()), MAX_IDLE_SECONDS))
            fields |= {"idleTimeoutSeconds": idle, "resendCookie": intent == "save"}
        changed, removed = changes(stored, encoded, self.config.prefix)
        try:
            result = self.browser.commit(intent, set=changed, remove=removed, **fields)
        except Problem as problem:
            if problem.code == "too_large" or (problem.code == "invalid_request" and "attribute" in str(problem)):
                raise rejected(changed, problem) from None
            raise
        if result["outcome"] == "saved":
            self._session_key, self._stored = self.browser.token, encoded
            if (allowed := result["session"]["idleTimeoutSeconds"]) < fields.get("idleTimeoutSeconds", 0):
                warn_once(CUT_TO_POLICY, result["session"]["policy"], allowed)
        return result


def record_second_factor(request: HttpRequest, method: str) -> None:
    """Add a method such as "otp" to the login and change the key, or raise PermissionDenied if there is no login."""
    session = request.session
    if not (request.user.is_authenticated and isinstance(session, SessionStore) and SESSION_KEY in session):
        raise PermissionDenied
    if session._commit("renew", session._loaded(), authMethods=[method])["outcome"] != "saved":
        raise PermissionDenied


arecord_second_factor = sync_to_async(record_second_factor)


# login() changes the key before it stores the user, and not at all for the same user. Only its signal tells.
# This connects before any application is ready, so other receivers see the new key, and never a refused login.
@receiver(user_logged_in)
def _on_login(user: Any, request: Any = None, **_: Any) -> None:
    session = getattr(request, "session", None)
    # Libraries for token authentication send the signal without calling login().
    if isinstance(session, SessionStore) and session._login_begun:
        try:
            session.log_in(user)
        except Exception:
            if hasattr(request, "user"):
                request.user = SimpleLazyObject(lambda: get_user(request))
            raise
