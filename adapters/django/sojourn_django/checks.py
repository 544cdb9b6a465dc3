"""The system checks. A server runs none, so the middleware logs their messages when it starts."""

from contextlib import suppress
from functools import cache
from typing import Any

from django.apps import apps
from django.conf import global_settings, settings
from django.contrib.sessions.middleware import SessionMiddleware
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from .client.api import Problem, Unavailable, logger
from .client.lifetime import lifetime_warning
from .config import Config, get_config, is_engine
from .moving.engine import check_move
from .session_table import relations_to_sessions

OTHER_ENGINE = 'SOJOURN has no effect until you set SESSION_ENGINE = "sojourn_django".'
NO_MIDDLEWARE = "MIDDLEWARE has neither Django's SessionMiddleware nor a subclass, so an outage is answered with 500."
NO_APP = (
    'Add "sojourn_django" to INSTALLED_APPS, so that a command or a task that changes a password ends sessions too.'
)
NO_ROWS = (
    "%s refers to Django's Session model, whose table has no rows for the sessions in Sojourn. Saving one fails unless "
    "MOVE_FROM is set. Store the session's key in a CharField instead, or use sojourn_django.devices."
)
NO_REVOKE = "Give Sojourn's key the scope revoke. Without it, a new password or a deactivation ends no session."
NO_IMPORT = "Give Sojourn's key the scope import. Without it, MOVE_FROM answers every stock session with 503."


def check_settings(**_: Any) -> list[CheckMessage]:
    if not is_engine():
        return [Warning(OTHER_ENGINE, id="sojourn.W003")] if getattr(settings, "SOJOURN", None) else []
    try:
        config = get_config()
    except ImproperlyConfigured as error:
        return [Error(str(error), id="sojourn.E001")]
    found = _check_server(config)
    if config.move_from:
        found += check_move(config.move_from, sets_pickle=config.sets_pickle)
    if not _has_session_middleware():
        found.append(Warning(NO_MIDDLEWARE, id="sojourn.W005"))
    if not apps.is_installed("sojourn_django"):
        found.append(Warning(NO_APP, id="sojourn.W006"))
    for name in ("SESSION_CACHE_ALIAS", "SESSION_FILE_PATH"):
        if not config.move_from and getattr(settings, name) != getattr(global_settings, name):
            found.append(Warning(f"{name} has no effect, because the sessions are in Sojourn.", id="sojourn.W007"))
    return found + [Warning(NO_ROWS % field, id="sojourn.W011") for field in relations_to_sessions()]


def check_cookie(**_: Any) -> list[CheckMessage]:
    """Stand in for Django's deployment checks, which run only if its own application or middleware is named."""
    has_stock_middleware = "django.contrib.sessions.middleware.SessionMiddleware" in settings.MIDDLEWARE
    if has_stock_middleware or apps.is_installed("django.contrib.sessions"):
        return []
    flags = {"SESSION_COOKIE_SECURE": "sojourn.W001", "SESSION_COOKIE_HTTPONLY": "sojourn.W002"}
    return [
        Warning(f"Set {name} = True, because the cookie holds the session's token.", id=code)
        for name, code in flags.items()
        if not getattr(settings, name)
    ]


@cache
def log_once(_: Config) -> None:
    for message in check_settings():
        if not message.is_silenced():
            logger.log(message.level, "%s (%s)", message.msg, message.id)


def _check_server(config: Config) -> list[CheckMessage]:
    try:
        warning = lifetime_warning(config.api, settings.SESSION_COOKIE_AGE)
    except Unavailable as outage:
        # Commands also run where there is no Sojourn, as in the build of an image. So report only lasting faults.
        return [Warning(str(outage), id="sojourn.W008")] if outage.retry_after is None else []
    except Problem as problem:
        return [Error(f'SOJOURN["POLICY"] cannot be used. {problem}', id="sojourn.E004")]
    found: list[CheckMessage] = [Warning(f"SESSION_COOKIE_AGE: {warning}", id="sojourn.W004")] if warning else []
    if _is_key_refused(config, "DELETE", "/v1/users/nobody/sessions/none"):
        found.append(Warning(NO_REVOKE, id="sojourn.W009"))
    if config.move_from and _is_key_refused(config, "POST", "/v1/sessions/import/cancel"):
        found.append(Error(NO_IMPORT, id="sojourn.E011"))
    return found


def _is_key_refused(config: Config, method: str, path: str) -> bool:
    """Make a call that names no session, and so changes nothing. Sojourn checks the scope first."""
    try:
        with suppress(Problem):
            config.api.call(method, path)
    except Unavailable as outage:
        return outage.retry_after is None
    return False


def _has_session_middleware() -> bool:
    for path in settings.MIDDLEWARE:
        with suppress(ImportError):  # Django reports that when it starts.
            if isinstance(middleware := import_string(path), type) and issubclass(middleware, SessionMiddleware):
                return True
    return False
