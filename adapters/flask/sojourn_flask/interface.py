"""The extension, which is the application's session interface."""

import time
from datetime import timedelta
from typing import Any

import flask
from flask import Flask, Request, Response
from flask.sessions import SessionInterface, session_json_serializer
from werkzeug.exceptions import ServiceUnavailable, default_exceptions

from .client.api import Json, Unavailable, logger
from .client.browser import Browser
from .client.dict_session import DictSession, Refusal
from .client.options import InvalidOption
from .client.settings import Settings
from .session import Session

OUTAGE = "sojourn.outage"
LIFETIME = "PERMANENT_SESSION_LIFETIME"
WRONG_USER_KEY = "Remove SOJOURN_USER_KEY: Flask-Login keeps the user under _user_id, so no lock would reach anyone."
WRONG_ORDER = "Set Sojourn up after Flask-Login, or no lock reaches its logins and remember-me cookies."
NO_USER_KEY = (
    "Sojourn must know the user. Set it up after Flask-Login, or set SOJOURN_USER_KEY to the session key that holds "
    "the user, or to None if nobody logs in."
)


class Sojourn:
    """Keeps an application's sessions in Sojourn, as its SOJOURN_ settings say. Set it up after Flask-Login."""

    def __init__(self, app: Flask | None = None) -> None:
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask) -> None:
        if not isinstance(app.config[LIFETIME], timedelta | int | float):
            raise ValueError(f"{LIFETIME} must be a timedelta or seconds. For the policy to decide, keep its default.")
        interface = app.session_interface = app.extensions["sojourn"] = SojournSessionInterface(app)
        interface.settings.check_at_start(LIFETIME, app.permanent_session_lifetime.total_seconds())
        flask.request_started.connect(_stop_in_outage, app)
        for error in (Unavailable, Refusal):
            app.error_handler_spec[None][None].setdefault(error, _error_page)


class SojournSessionInterface(SessionInterface):
    serializer = session_json_serializer

    def __init__(self, app: Flask) -> None:
        self.login = None
        given = app.config.get_namespace("SOJOURN_")
        given.pop("binary", None)  # SOJOURN_BINARY is for the test fixture, but from_prefixed_env() may load it too.
        if hasattr(app, "login_manager"):
            if given.get("user_key", "_user_id") != "_user_id":
                raise ValueError(WRONG_USER_KEY)
            from .login import FlaskLogin  # Flask-Login is optional.

            self.login = FlaskLogin(app, given)
        elif "user_key" not in given:
            raise ValueError(NO_USER_KEY)
        try:
            self.settings = Settings(given, "flask")
        except InvalidOption as error:
            raise ValueError(f"SOJOURN_{error.args[0].upper()} {error.args[1]}.") from None

    def open_session(self, app: Flask, request: Request) -> Session:
        if not self.login and hasattr(app, "login_manager"):
            raise RuntimeError(WRONG_ORDER)
        cookies = request.cookies.getlist(self.get_cookie_name(app))
        browser = Browser(self.settings.api, cookies, passive=self.settings.is_passive(request.path))
        client = {"ip": (request.remote_addr or "")[:255], "userAgent": request.user_agent.string[:512]}
        session = Session()
        session.sojourn = DictSession(self.settings, session, self.serializer, browser, client)
        session.sojourn.lifetime = app.permanent_session_lifetime.total_seconds()
        if self.login:
            self.login.open(session, request)
        try:
            session.sojourn.read(self._find_login)
        except Unavailable as outage:
            request.environ[OUTAGE] = outage  # Flask cannot handle an error yet, so _stop_in_outage raises it.
        if self.login:
            self.login.log_out_if_forgotten(session, request)
        return session

    def save_session(self, app: Flask, session: Any, response: Response) -> None:
        sojourn = session.sojourn
        if session.accessed:
            response.vary.add("Cookie")
        try:
            if sojourn.browser.outage and response.status_code != 503:
                raise sojourn.browser.outage  # Without its session, a page would show the user as logged out.
            if not sojourn.browser.outage and not session.failed:
                sojourn.lifetime = app.permanent_session_lifetime.total_seconds()
                cookie_changes = session.permanent or sojourn.has_changed("_permanent")
                sojourn.save(modified=self.should_set_cookie(app, session), resend_cookie=cookie_changes)
        except (Unavailable, Refusal) as error:
            _replace(response, app.make_response(app.handle_user_exception(error)))
        except Exception:
            session.failed = True
            raise
        if sojourn.browser.outage or session.failed:
            sojourn.withdraw_login()
        if self.login:
            self.login.stamp_cookie(session, response)
        self._apply_cookie_action(app, session, response)

    def _find_login(self, user_id: str) -> Json:
        user = self.settings.find_user and self.settings.find_user(user_id)
        return {str(self.settings.user_key): user} | (self.login.shared_values() if self.login else {})

    def _apply_cookie_action(self, app: Flask, session: Session, response: Response) -> None:
        cookie, name = session.sojourn.browser.cookie_action, self.get_cookie_name(app)
        if cookie["action"] == "keep":
            return
        attributes = ("domain", "path", "secure", "partitioned", "samesite", "httponly")
        scope = {attribute: getattr(self, f"get_cookie_{attribute}")(app) for attribute in attributes}
        if cookie["action"] == "clear":
            response.delete_cookie(name, **scope)
        else:
            expires = time.time() + cookie["maxAge"] if session.permanent else None
            response.set_cookie(name, cookie["value"], expires=expires, **scope)
        response.vary.add("Cookie")
        response.headers.setdefault("Cache-Control", "no-store")


def _stop_in_outage(app: Flask, **_: Any) -> None:
    if outage := flask.request.environ.get(OUTAGE):
        raise outage


def _error_page(error: Exception) -> Any:
    """Answer with the application's own page for the status."""
    if isinstance(error, Refusal):
        return flask.current_app.handle_http_exception(default_exceptions[error.status](str(error)))
    logger.error("%s", error)
    unavailable = ServiceUnavailable("Sessions are unavailable. Please try again.", retry_after=1)
    return flask.current_app.handle_http_exception(unavailable)


def _replace(response: Response, other: Response) -> None:
    """Make response a copy of other, since a session interface cannot return a new one."""
    if close := getattr(response.response, "close", None):
        response.call_on_close(close)
    response.status, response.headers, response.response = other.status, other.headers, other.response
    response.direct_passthrough = other.direct_passthrough
