"""Stores a session of Starlette or Flask in Sojourn. Such a session is a dict, with the user under one key."""

from collections.abc import Callable, Container
from contextlib import suppress
from typing import Any

from . import devices
from .api import Json, Problem, SojournError, Unavailable, logger
from .browser import Browser, refusal_text
from .lifetime import whole_seconds
from .settings import Settings, plain_user_id
from .values import AttributeRejected, Serializer, attribute, decode, serialize


class Refusal(SojournError):
    """An error that the adapter answers with this status, unless the application handles it."""

    status = 403


class LoginRefused(Refusal):
    """reason is "user_locked", "session_limit" or "ended"."""

    def __init__(self, reason: str) -> None:
        super().__init__(refusal_text(reason))
        self.reason = reason
        self.status = 409 if reason == "session_limit" else 403


class NotLoggedIn(Refusal):
    status = 401

    def __init__(self) -> None:
        super().__init__("Nobody is logged in.")


class TrackedDict(dict[str, Any]):
    """Records what a comparison of values cannot show: a value stored again, or one removed that was not there."""

    def __init__(self) -> None:
        super().__init__()
        self.reset_tracking()

    def reset_tracking(self) -> None:
        self.assigned: set[str] = set()
        self.removed: set[str] = set()
        self.cleared = False

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self.assigned.add(key)

    def update(self, *args: Any, **kwargs: Any) -> None:
        values = dict(*args, **kwargs)
        super().update(values)
        self.assigned.update(values)

    def __delitem__(self, key: str) -> None:
        super().__delitem__(key)
        self.removed.add(key)

    def pop(self, key: str, *args: Any, **kwargs: Any) -> Any:
        self.removed.add(key)
        return super().pop(key, *args, **kwargs)

    def clear(self) -> None:
        super().clear()
        self.cleared = True

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A copy or a pickle has only the values, and no connection to Sojourn."""
        return dict, (dict(self),)


class DictSession:
    """One request's session. Each method that calls Sojourn blocks, and may raise Unavailable."""

    login_keys: tuple[str, ...] = ()  # the keys beside user_key that belong to a login
    transient_keys: tuple[str, ...] = ()  # stored only if they are still there when the request is saved

    def __init__(
        self, settings: Settings, values: TrackedDict, serializer: Serializer, browser: Browser, client: Json
    ) -> None:
        self.settings, self.values, self.browser = settings, values, browser
        self.lifetime: float | None = None
        self.user: str | None = None  # the userId of the login that the application has been shown, or has made
        self._serializer, self._client = serializer, client
        self._prefix = settings.api.options.namespace + ":"
        self._stored: dict[str, str] = {}  # the values as they were read or last written
        self._written = self._has_logged_in = False

    def read(self, find_login: Callable[[str], Json]) -> None:
        """Fill the values. find_login returns those of a user whom another application has logged in, or {}."""
        self.browser.read()
        attributes, key = self._attributes(), self.settings.user_key
        if (values := decode(attributes, self._serializer)) is None:
            # The missing value may be the one that restricts the user. The next write removes them all.
            self._stored = dict.fromkeys(attributes, "")
            return
        user = self.browser.session["userId"] if self.browser.state == "user" and self.browser.session else None
        stored_user, readable = None, True
        try:
            stored_user = self._user_in(values)
        except Exception:  # The application's user_id may raise anything for a value of an older form.
            readable = False
        if key and (stored_user not in (None, user) or not readable):
            values = {name: value for name, value in values.items() if name not in (key, *self.login_keys)}
        if key and user and stored_user != user and readable and self.browser.shared:
            found = find_login(user)
            if self._user_in(found) == user:  # A database may match "07" to 7. Locks and revocations do not.
                values = found | values | {key: found[key]}
        dict.update(self.values, values)
        self.user = self._user_in(values)
        self._stored = serialize(values, self._serializer)

    def save(self, *, modified: bool, resend_cookie: bool) -> None:
        """Commit what the request has done: a login, a logout, or a write, which starts the lifetime afresh."""
        if self._is_login():
            return self.log_in()
        self._finish_logout()
        if not modified:
            return None
        texts = serialize(self.values, self._serializer)
        if texts == self._stored and (self._written or self.browser.passive or not self.browser.session):
            return None
        # The application that has logged the user in decides how long the login lasts.
        decides_lifetime = not self.browser.session or not self.browser.shared
        fields = self._lifetime() if decides_lifetime else {}
        if resend_cookie and decides_lifetime and not self.browser.passive:
            fields["resendCookie"] = True
        self._commit("save", texts, **fields, **({} if self.browser.session else self._origin()))

    def log_in(self, **fields: Any) -> None:
        """Make a new session for the user in the values, or raise LoginRefused."""
        user, key = self._user_in(self.values), self.settings.user_key
        # An unchanged value is sent too if the request has stored it, since another user's values do not carry over.
        resent = {key, *self.login_keys, *map(str, self.values.assigned)}
        try:
            fields |= self._lifetime() | self._origin() | {"userId": user}
            result = self._commit("login", self._texts(), resent, **fields)
            if result["outcome"] != "saved":
                raise LoginRefused(result["reason"])
        except SojournError:
            self._undo_login()
            raise
        for name in [name for name in self.values if str(name) in self._stored.keys() - self._attributes().keys()]:
            dict.pop(self.values, name)
            del self._stored[str(name)]
        self.user = user
        self._has_logged_in = True
        self.values.reset_tracking()

    def withdraw_login(self) -> None:
        """End the login of a failed request, which may not have stored a restriction such as a pending factor."""
        if self._has_logged_in:
            self.user = None
            self._has_logged_in = False
            self.browser.cookie_action = {"action": "keep"}
            with suppress(Unavailable):  # Nobody gets its token, so the session can be left to expire.
                Browser(self.settings.api, [self.browser.token]).commit("logout")

    def change_id(self, **fields: Any) -> bool:
        """Give the session a new token. Return False if another request has ended or replaced it."""
        if self._is_login():
            self.log_in(**fields)
            return True
        self._finish_logout()
        return bool(self.browser.session and self._commit("renew", self._texts(), **fields)["outcome"] == "saved")

    def record_second_factor(self, method: str) -> None:
        if self._user_in(self.values) is None or not self.change_id(authMethods=[method]):
            raise NotLoggedIn

    def list_devices(self) -> list[devices.Device]:
        return devices.list_devices(self.settings.api, self._current_record())

    def log_out_device(self, device_id: str) -> bool:
        return devices.log_out_device(self.settings.api, self._current_record(), device_id)

    def log_out_others(self) -> int:
        return devices.log_out_others(self.settings.api, self._current_record())

    def log_out_everywhere(self) -> int:
        others = self.log_out_others()
        self.values.clear()
        self._finish_logout()
        return others + 1

    def has_changed(self, key: str) -> bool:
        return self._stored.get(key) != (self._serializer.dumps(self.values[key]) if key in self.values else None)

    def has_user_been_removed(self) -> bool:
        """Say whether the request has asked for a logout, even if the read showed no user."""
        return self.values.cleared or self.settings.user_key in self.values.removed

    def _is_login(self) -> bool:
        """Storing the same user again is no login, or a request that updates a profile could undo a revocation."""
        user = self._user_in(self.values)
        return user is not None and (user != self.user or self.has_user_been_removed())

    def _finish_logout(self) -> None:
        """End the session if the request has logged out. The values that are left then start a visitor's session."""
        asked_for_logout = self.values.cleared or (self.has_user_been_removed() and self.browser.state != "visitor")
        if asked_for_logout or (self.user is not None and self._user_in(self.values) is None):
            self.browser.commit("logout")
            self.user = None
            self._stored = {}
            self._written = True
            self.values.reset_tracking()

    def _undo_login(self) -> None:
        """Put the earlier login back, unless the request had logged that user out."""
        logged_out = self.user is not None and self.has_user_been_removed()
        for name in filter(None, (self.settings.user_key, *self.login_keys)):
            dict.pop(self.values, name, None)
            if self._stored.get(name) and not logged_out:
                dict.update(self.values, {name: self._serializer.loads(self._stored[name])})
        if logged_out and not self.browser.outage:
            self._finish_logout()

    def _commit(self, intent: str, texts: dict[str, str], resent: Container[str | None] = (), **fields: Any) -> Json:
        changed = {name: text for name, text in texts.items() if self._stored.get(name) != text or name in resent}
        fields["set"] = {self._prefix + name: attribute(text) for name, text in changed.items()}
        fields["remove"] = [self._prefix + name for name in self._stored.keys() - texts.keys()]
        try:
            result = self.browser.commit(intent, **fields)
        except Problem as problem:
            if problem.code != "too_large" and "attribute" not in str(problem):
                raise
            if intent == "save" and changed.keys() <= set(self.login_keys) and not fields["remove"]:
                # Flask-Login stores these by itself on any page, the login page too, and works them out again.
                logger.warning("The session is full, so %r is not stored.", list(changed))
                return {"outcome": "dropped"}
            largest = " or ".join(map(repr, sorted(changed, key=lambda name: -len(changed[name]))[:5]))
            raise AttributeRejected(f"The session attribute {largest} cannot be stored: {problem}") from None
        if result["outcome"] == "saved":
            self._stored = texts
            self._written = True
        return result

    def _current_record(self) -> Json:
        if self._is_login():
            self.log_in()
        if self._user_in(self.values) is None or not self.browser.session:
            raise NotLoggedIn
        return self.browser.session

    def _user_in(self, values: Json) -> str | None:
        value = values.get(self.settings.user_key) if self.settings.user_key else None
        if value is None or value is False or value in ("", {}, []):
            return None
        return plain_user_id(self.settings.user_id(value))

    def _attributes(self) -> Json:
        stored = self.browser.session["attributes"] if self.browser.session else {}
        return {name.removeprefix(self._prefix): v for name, v in stored.items() if name.startswith(self._prefix)}

    def _texts(self) -> dict[str, str]:
        return serialize({n: v for n, v in self.values.items() if n not in self.transient_keys}, self._serializer)

    def _lifetime(self) -> Json:
        return {} if self.lifetime is None else {"lifetimeSeconds": whole_seconds(self.lifetime)}

    def _origin(self) -> Json:
        return {"policy": self.settings.api.options.policy, "client": self._client}
