"""What an application can do beyond flask.session. Those that need a user raise NotLoggedIn without one."""

from flask import current_app, request

from .client import devices
from .client.dict_session import DictSession, NotLoggedIn
from .client.settings import Settings
from .interface import LIFETIME
from .session import current_session


def change_id() -> None:
    """Give the session a new token, so that a copy of the old cookie gains nothing from what is stored next."""
    current_session().sojourn.change_id()


def record_second_factor(method: str) -> None:
    """Add a method such as "otp" to the login, and change the id."""
    _users_session().record_second_factor(method)


def list_devices() -> list[devices.Device]:
    """Return the user's sessions in all applications, newest first."""
    return _users_session().list_devices()


def log_out_device(device_id: str) -> bool:
    """End one session, and return False unless it was live and this user's."""
    return _users_session().log_out_device(device_id)


def log_out_others() -> int:
    """End the user's other sessions, and return their number. Only this browser stays remembered."""
    ended = _users_session().log_out_others()
    if login := current_app.extensions["sojourn"].login:
        login.keep_remembered(current_session(), request)
    return ended


def log_out_everywhere() -> int:
    """End all of the user's sessions, this one too, and return their number."""
    ended = _users_session().log_out_everywhere()
    if _has_flask_login():
        from flask_login import logout_user

        logout_user()
    return ended


def log_out_user(user_id: str) -> int:
    """End all sessions of any user, and return their number. It needs only an application context."""
    return devices.log_out_user(current_app.extensions["sojourn"].settings.api, str(user_id))


def check() -> str | None:
    """For a health route: return a sentence if the policy cuts PERMANENT_SESSION_LIFETIME, or raise Unavailable."""
    settings: Settings = current_app.extensions["sojourn"].settings
    seconds = current_app.permanent_session_lifetime.total_seconds()
    return settings.lifetime_warning(LIFETIME, seconds)


def _users_session() -> DictSession:
    if _has_flask_login():
        from flask_login import current_user

        if not current_user.is_authenticated:  # The user may be deleted, or session protection may refuse the browser.
            raise NotLoggedIn
    return current_session().sojourn


def _has_flask_login() -> bool:
    return current_app.extensions["sojourn"].login is not None
