"""Django's session calls as reads and commits. The async methods are Django's, which run these in a thread."""

from datetime import UTC, datetime
from typing import Any

from asgiref.sync import sync_to_async
from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY
from django.contrib.sessions.backends.base import CreateError, SessionBase, UpdateError
from django.core.exceptions import PermissionDenied
from django.utils import timezone
from django.views.decorators.debug import sensitive_variables

from .attributes import Unreadable, changes, decode, encode, rejected, signed_with_old_key
from .browsers import new_browser
from .client.api import Json, Problem, SojournError, logger, warn_once
from .client.browser import REFUSALS, refusal_text
from .client.lifetime import whole_seconds
from .config import get_config
from .users import LOGIN_NAMES, LOGIN_OWNER, login_to_show, verified_user

EXPIRY = "_session_expiry"
OUTDATED = b""  # stands for a stored value that the next write must replace or remove
CUT_TO_POLICY = (
    "set_expiry() asks for a longer session than Sojourn's policy %r allows, and gets %d s. "
    "Raise the policy's longestTimeoutSeconds."
)
FOREIGN_LOGIN = (
    'A login that Django did not make is ignored. To accept such logins, set SOJOURN["SHARED_LOGIN"] = True.'
)


class LoginRefused(SojournError, PermissionDenied):
    """login() failed, which Django shows as a 403. code is "user_locked", "session_limit" or "ended"."""

    def __init__(self, code: str) -> None:
        super().__init__(refusal_text(code))
        self.code = code if code in REFUSALS else "ended"


class BaseStore(SessionBase):
    """A session whose key is Sojourn's token, and whose calls take effect at once."""

    serializer: Any
    _session: Json
    _session_cache: Json
    _session_key: str | None

    def __init__(self, session_key: str | None = None) -> None:
        super().__init__(session_key)
        self.config = get_config()
        self.browser = new_browser([self._session_key])
        self._stored: dict[str, bytes] | None = None  # the values as Sojourn has them, or None before the read
        self._may_recreate = False  # whether create() after delete() makes a new session with the same values

    @sensitive_variables()
    def exists(self, session_key: str | None) -> bool:
        browser = new_browser([session_key])
        browser.read(touch=False)
        return browser.is_live

    @sensitive_variables()
    def load(self) -> Json:
        self.browser.read()
        values = self._decode_answer()
        if self._has_expired(values.get(EXPIRY)):
            self.flush()
            return {}
        return values

    def create(self) -> None:
        self._write("renew")
        self.modified = True

    def save(self, must_create: bool = False) -> None:
        self._stored_values()
        if must_create and self.browser.session:
            raise CreateError
        self._write("save")

    @sensitive_variables()
    def delete(self, session_key: str | None = None) -> None:
        # A logout follows a change of key. Deleting a key that has been replaced must not end its successor.
        keys = self.browser.cookies if session_key is None else [session_key]
        has_ended = new_browser(filter(self.exists, keys)).commit("logout")["outcome"] == "saved"
        if has_ended and self.browser.session and self.browser.token in keys:
            # An impersonation must not be created again, because the new session would not name the impersonator.
            self._may_recreate = "impersonator" not in self.browser.session

    @sensitive_variables()
    def flush(self) -> None:
        self.browser.commit("logout")
        self.browser = new_browser([])
        self._reset()

    def cycle_key(self) -> None:
        self.create()

    async def acycle_key(self) -> None:
        await sync_to_async(self.cycle_key)()

    @classmethod
    def clear_expired(cls) -> None:
        """Do nothing: Sojourn's janitor removes expired sessions."""

    def get_expiry_age(self, **kwargs: Any) -> int:
        age = super().get_expiry_age(**kwargs)
        end = None if kwargs else self._earlier_end(age)
        return age if end is None else max(0, round((end - datetime.now(UTC)).total_seconds()))

    def get_expiry_date(self, **kwargs: Any) -> datetime:
        date = super().get_expiry_date(**kwargs)
        end = None if kwargs else self._earlier_end(super().get_expiry_age())
        if end is None:
            return date
        return end if timezone.is_aware(date) else timezone.make_naive(end)

    async def aget_expiry_age(self, **kwargs: Any) -> int:
        return await sync_to_async(self.get_expiry_age)(**kwargs)

    async def aget_expiry_date(self, **kwargs: Any) -> datetime:
        return await sync_to_async(self.get_expiry_date)(**kwargs)

    def lifetime(self) -> int:
        """Return the seconds that the session is to last from a write."""
        return self.get_expiry_age(modification=timezone.now())

    def has_stored(self, name: str, value: Any) -> bool:
        """Say whether Sojourn holds this value, as of this store's last call."""
        return (self._stored or {}).get(name) == encode({name: value}, self.serializer)[name]

    def has_login(self, user_id: str, auth_hash: str) -> bool:
        is_users = (self.browser.session or {}).get("userId") == user_id
        return is_users and self.has_stored(HASH_SESSION_KEY, auth_hash)

    def log_in(self, user: Any, intent: str = "login", *, carry: bool = True) -> None:
        """Replace the session by a new one of the user whose login has just been put into it."""
        stored = {name: text for name, text in self._stored_values().items() if name not in LOGIN_NAMES}
        if SESSION_KEY in self._stored_values() and self._has_new_user():
            stored = dict.fromkeys(stored, OUTDATED)  # Sojourn carries nothing over to another user.
        try:
            user_id = self.config.users.user_id(user)
            self._session[LOGIN_OWNER] = user_id
            result = self._commit(intent, stored, userId=user_id, carry=carry)
            if result["outcome"] != "saved":
                raise LoginRefused(result["reason"])
        except Exception:
            self._session_cache = self._decode_answer()
            self.modified = False
            raise
        # Sojourn says which values carry over. The view may hold on to a list or a dict, so each stays the same object.
        carried = self._decode_answer()
        self._session_cache = {name: self._session.get(name, value) for name, value in carried.items()}
        self._stored = encode(self._session, self.serializer)

    def _earlier_end(self, age: int) -> datetime | None:
        """Return the session's end if the policy or a passive path makes it earlier than Django would work out."""
        record = self.browser.session
        if not record or self._has_new_expiry():
            return None
        is_cut = record["idleTimeoutSeconds"] < whole_seconds(age) and not self.modified
        return datetime.fromisoformat(record["expiresAt"]) if is_cut or self.browser.passive else None

    def _has_expired(self, expiry: Any) -> bool:
        """Check set_expiry()'s date. Sojourn counts whole seconds, and another application may extend a session."""
        try:
            return bool(expiry) and self.get_expiry_age(expiry=expiry) < 0
        except (TypeError, ValueError):
            return True

    def _has_new_expiry(self) -> bool:
        if EXPIRY in self._session:
            return not self.has_stored(EXPIRY, self._session[EXPIRY])
        return EXPIRY in self._stored_values()

    def _has_new_user(self) -> bool:
        return SESSION_KEY in self._session and not self.has_stored(SESSION_KEY, self._session[SESSION_KEY])

    def _stored_values(self) -> dict[str, bytes]:
        """Return the stored values, after reading them if need be. Django's clear() fills the cache without a read."""
        if self._stored is None:
            cache = getattr(self, "_session_cache", None)
            values = self.load()
            self._session_cache = values if cache is None else cache
        return self._stored or {}

    def _decode_answer(self) -> Json:
        """Take Sojourn's last answer as the stored state, and return the values that Django is to see."""
        prefix = self.config.prefix
        raw = self.browser.session["attributes"] if self.browser.session else {}
        self._session_key = self.browser.token
        try:
            values = decode(raw, prefix, self.serializer)
        except Unreadable as error:
            # The missing value may be the one that restricts the user. Django's engines show an empty session too.
            logger.warning("%s The session is treated as empty.", error)
            self._stored = {name.removeprefix(prefix): OUTDATED for name in raw if name.startswith(prefix)}
            return {}
        login = {name: values.pop(name) for name in (*LOGIN_NAMES, LOGIN_OWNER) if name in values}
        if self.browser.state == "user" and self.browser.session:
            values |= login_to_show(login, self.browser.session["userId"], self.browser.shared, self.config.users)
            if not login and not self.config.api.options.shared_login:
                warn_once(FOREIGN_LOGIN)
        self._stored = encode(values, self.serializer) | dict.fromkeys(signed_with_old_key(raw, prefix), OUTDATED)
        return values

    def _reset(self) -> None:
        self.clear()
        self.browser.session = self.browser.token = self._session_key = None
        self._stored = {}

    def _write(self, intent: str, **fields: Any) -> None:
        if intent == "renew" and self._may_recreate:  # In Django, delete() and then create() keep the values.
            self.browser = new_browser([])
            self._stored = {}
            self._may_recreate = False
        had_user = SESSION_KEY in self._stored_values()
        has_new_user = self._has_new_user()
        # Tests, among others, put a login into the session without calling login().
        if has_new_user and (user := verified_user(self._session)):
            self.log_in(user)
            return
        if had_user and (has_new_user or SESSION_KEY not in self._session):
            # In Django, clear() logs the user out. A Sojourn session never loses its user, so it must end.
            values = self._session
            self.flush()
            self.update(values)
        result = self._commit(intent if self.browser.session else "save", self._stored_values(), **fields)
        if result["outcome"] != "saved":
            self._on_dropped(intent)

    def _on_dropped(self, intent: str) -> None:
        raise UpdateError

    def _client(self) -> Json:
        return {}

    @sensitive_variables()
    def _commit(self, intent: str, stored: dict[str, bytes], **fields: Any) -> Json:
        """Send an intent with the values that differ from stored."""
        values = self._session
        sets_user = "userId" in fields
        if not sets_user and self._has_new_user():
            # Django would refuse this login, so the session stays a visitor's, without the login's values.
            values = {name: value for name, value in values.items() if name not in LOGIN_NAMES}
        encoded = encode(values, self.serializer)
        is_new = intent == "login" or not (self.browser.session or sets_user)
        has_new_expiry = self._has_new_expiry()
        if is_new:
            fields |= {"policy": self.config.api.options.policy, "client": self._client()}
        if is_new or sets_user or has_new_expiry:
            self.browser.passive = False
        if is_new or has_new_expiry or not (self.browser.passive or self.browser.shared):
            fields["lifetimeSeconds"] = whole_seconds(self.lifetime())
        if intent == "save":  # A new session is made even if it is empty. A longer one needs a longer cookie.
            fields["resendCookie"] = is_new or ("lifetimeSeconds" in fields and fields.get("resendCookie", False))
        else:
            fields.pop("resendCookie", None)
        changed, removed = changes(stored, encoded, self.config.prefix)
        try:
            result = self.browser.commit(intent, set=changed, remove=removed, **fields)
        except Problem as problem:
            if problem.code == "too_large" or (problem.code == "invalid_request" and "attribute" in str(problem)):
                raise rejected(changed, problem) from None
            raise
        if result["outcome"] == "saved":
            self._session_key = self.browser.token
            self._stored = encoded
            self._may_recreate = False
            allowed = result["session"]["idleTimeoutSeconds"]
            if values.get(EXPIRY) and allowed < fields.get("lifetimeSeconds", 0):
                warn_once(CUT_TO_POLICY, result["session"]["policy"], allowed)
        return result
