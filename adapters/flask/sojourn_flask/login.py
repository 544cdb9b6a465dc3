"""Flask-Login: its signals become commits, and its remember-me cookie learns when the user logged in.

Sojourn refuses a login that rests on a proof from before a lock or a revoke-all. Flask-Login's cookie holds no time,
so the browser gets a signed cookie that does, and Flask-Login is shown its own form of it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

import flask_login
from flask import Flask, Request, Response, current_app, g
from flask_login.config import COOKIE_DURATION, COOKIE_NAME
from itsdangerous import BadData, URLSafeSerializer
from werkzeug.datastructures import ImmutableMultiDict

from .client.api import Json
from .client.dict_session import LoginRefused
from .client.lifetime import whole_seconds
from .session import Session, current_session

USER_KEY = "_user_id"
NEEDS_COOKIE = "_remembered_until"  # Until this time, the login counts only beside a remember-me cookie.
SPARED_AT = "_spared_at"  # a time after this session's log_out_others() at which it was still valid
LOGIN_KEYS = ("_fresh", "_id", "_remember_seconds", NEEDS_COOKIE, SPARED_AT)


class FlaskLogin:
    def __init__(self, app: Flask, settings: Json) -> None:
        """Connect to the application's LoginManager, and add the defaults that follow from it to settings."""
        self._app, self._manager = app, app.login_manager  # type: ignore[attr-defined]
        settings["user_key"] = USER_KEY
        if str(settings.get("shared_login")).lower() in ("true", "1"):
            settings.setdefault("find_user", self._find_user)
        # Flask-Login's signal for this comes too late to refuse the user.
        self._manager._load_user_from_remember_cookie = self._replacing(self._manager._load_user_from_remember_cookie)
        flask_login.user_logged_in.connect(self._on_login, app)
        flask_login.user_logged_out.connect(self._on_logout, app)
        flask_login.user_login_confirmed.connect(self._on_confirmation, app)

    def open(self, session: Session, request: Request) -> None:
        session.sojourn.login_keys = LOGIN_KEYS
        session.sojourn.transient_keys = ("_remember",)  # Flask-Login's after_request function removes it.
        if cookie := request.cookies.get(self._cookie_name()):
            with suppress(BadData):
                user_id, logged_in_at, expires = self._signer().loads(cookie)
                if time.time() < expires:  # Sojourn keeps a revocation only for as long as such a cookie lasts.
                    cookies = request.cookies.copy()
                    cookies[self._cookie_name()] = flask_login.encode_cookie(user_id)
                    request.cookies = ImmutableMultiDict(cookies)
                    session.remembered_at = logged_in_at
                    session.remembered_until = expires

    def log_out_if_forgotten(self, session: Session, request: Request) -> None:
        """Log out a remembered login whose cookie is gone. A request that overlapped a logout may have made it."""
        if self._cookie_name() in request.cookies or time.time() >= dict.get(session, NEEDS_COOKIE, 0):
            return
        config = self._app.config
        is_in_path = (request.root_path + request.path).startswith(config.get("REMEMBER_COOKIE_PATH", "/"))
        is_strict = str(config.get("REMEMBER_COOKIE_SAMESITE")).lower() == "strict"
        if is_in_path and not (is_strict and request.headers.get("Sec-Fetch-Site") == "cross-site"):
            for key in (USER_KEY, *LOGIN_KEYS):
                session.pop(key, None)

    def stamp_cookie(self, session: Session, response: Response) -> None:
        """Replace the value of a remember-me cookie that Flask-Login has set."""
        prefix, record, headers = self._cookie_name() + "=", session.sojourn.browser.session, []
        for header in response.headers.getlist("Set-Cookie"):
            value, _, attributes = header.partition(";")
            if not value.startswith(prefix) or value == prefix:
                headers.append(header)
            elif record and session.sojourn.user is not None and USER_KEY in session:
                times = filter(None, (record["authenticatedAt"], session.get(SPARED_AT)))
                since = max(times, key=datetime.fromisoformat)
                stamp = [str(session[USER_KEY]), since, int(time.time()) + self._seconds(session)]
                headers.append(f"{prefix}{self._signer().dumps(stamp)};{attributes}")
        response.headers.setlist("Set-Cookie", headers)

    def keep_remembered(self, session: Session, request: Request) -> None:
        """After log_out_others(), which refuses every earlier remember-me cookie, give this browser a later one."""
        if session.get("_remember") != "set":
            cookie = request.cookies.get(self._cookie_name(), "")
            if session.get("_remember") == "clear" or flask_login.decode_cookie(cookie) != str(session[USER_KEY]):
                return
            if session.remembered_until:
                session["_remember_seconds"] = whole_seconds(session.remembered_until - time.time())
        # The new token gives Sojourn's time, and proves that nobody else had revoked this session by then.
        if session.sojourn.change_id() and (record := session.sojourn.browser.session):
            session.update({SPARED_AT: record["lastSeenAt"], "_remember": "set"})

    def shared_values(self) -> Json:
        """Return what session protection expects beside a user whom another application has logged in."""
        return {"_fresh": False, "_id": self._manager._session_identifier_generator()}

    def _find_user(self, user_id: str) -> Any:
        with suppress(ValueError):  # The usual user_loader calls int().
            if (user := self._manager.user_callback(user_id)) and user.is_active:
                return getattr(user, self._manager.id_attribute)()

    def _on_login(self, app: Flask, **_: Any) -> None:
        session = current_session()
        session.pop(NEEDS_COOKIE, None)
        session.pop(SPARED_AT, None)
        try:
            session.sojourn.log_in(rememberSeconds=self._seconds(session))
        except Exception:
            session.pop("_remember", None)
            g.pop("_login_user", None)
            raise

    def _on_logout(self, app: Flask, **_: Any) -> None:
        for key in (USER_KEY, NEEDS_COOKIE, SPARED_AT):  # logout_user() removes the user only if it has seen one.
            current_session().pop(key, None)

    def _on_confirmation(self, app: Flask, **_: Any) -> None:
        current_session().pop(NEEDS_COOKIE, None)
        current_session().sojourn.change_id()  # A copy of the old cookie must not become fresh too.

    def _replacing(self, original: Callable[[str], Any]) -> Callable[[str], Any]:
        """One LoginManager may serve several applications."""
        return lambda cookie: self._load_remembered(cookie) if current_app == self._app else original(cookie)

    def _load_remembered(self, cookie: str) -> Any:
        session, user_id = current_session(), flask_login.decode_cookie(cookie)
        browser = session.sojourn.browser
        # A login from a request whose token has just been replaced would overwrite the newer cookie.
        too_late = browser.state == "late" and not browser.session
        if user_id is None or too_late or browser.passive or browser.outage or not self._manager.user_callback:
            return None
        if (user := self._manager.user_callback(user_id)) is None:
            return None
        if browser.cookies:  # A logout may just have ended the session of this cookie.
            session[NEEDS_COOKIE] = session.remembered_until or int(time.time()) + self._seconds(session)
        # Parallel requests that send one cookie value count as one device, even if that value is no token.
        marker = sha256(f"{cookie} {session.remembered_at}".encode()).hexdigest()
        browser.cookies = browser.cookies or [f"flask-remember-{marker}"]
        session.update({USER_KEY: user_id, "_fresh": False})
        try:
            session.sojourn.log_in(authenticatedAt=session.remembered_at, rememberSeconds=self._seconds(session))
        except LoginRefused as refusal:
            if refusal.reason != "session_limit":
                session["_remember"] = "clear"
            return None
        flask_login.user_loaded_from_cookie.send(self._app, user=user)
        return user

    def _seconds(self, session: Session) -> int:
        duration = session.get("_remember_seconds", self._app.config.get("REMEMBER_COOKIE_DURATION", COOKIE_DURATION))
        return whole_seconds(duration.total_seconds() if isinstance(duration, timedelta) else duration)

    def _cookie_name(self) -> str:
        return str(self._app.config.get("REMEMBER_COOKIE_NAME", COOKIE_NAME))

    def _signer(self) -> URLSafeSerializer:
        return URLSafeSerializer(self._app.config["SECRET_KEY"], salt="sojourn_flask.remember")
