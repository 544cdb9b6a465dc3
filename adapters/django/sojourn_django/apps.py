"""The entry in INSTALLED_APPS, which adds the system checks that manage.py runs."""

from contextlib import suppress
from typing import Any

from django.apps import AppConfig, apps
from django.conf import settings
from django.contrib.sessions.middleware import SessionMiddleware as DjangosMiddleware
from django.core.checks import CheckMessage, Error, Tags, Warning, register
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from .config import get_config
from .middleware import WRONG_ENGINE, SessionMiddleware

WRONG_MIDDLEWARE = "Put sojourn_django.middleware.SessionMiddleware in MIDDLEWARE once, in place of Django's."


class SojournConfig(AppConfig):
    name = "sojourn_django"
    verbose_name = "Sojourn"


@register
def check_settings(**_: Any) -> list[CheckMessage]:
    errors: list[CheckMessage] = []
    try:
        get_config()
    except ImproperlyConfigured as error:
        errors.append(Error(str(error), id="sojourn.E001"))
    if settings.SESSION_ENGINE != "sojourn_django":
        errors.append(Error(WRONG_ENGINE, id="sojourn.E002"))
    found = []
    for path in settings.MIDDLEWARE:
        with suppress(ImportError):  # Django reports that when it starts.
            if isinstance(middleware := import_string(path), type) and issubclass(middleware, DjangosMiddleware):
                found.append(middleware)
    if len(found) != 1 or not issubclass(found[0], SessionMiddleware):
        errors.append(Error(WRONG_MIDDLEWARE, id="sojourn.E003"))
    return errors


@register(Tags.security, deploy=True)
def check_cookie(**_: Any) -> list[CheckMessage]:
    """Stand in for Django's deployment checks, which run only if its own sessions are installed."""
    flags = {"SESSION_COOKIE_SECURE": "sojourn.W001", "SESSION_COOKIE_HTTPONLY": "sojourn.W002"}
    return [
        Warning(f"Set {name} = True, because the cookie holds the session's token.", id=code)
        for name, code in flags.items()
        if not getattr(settings, name) and not apps.is_installed("django.contrib.sessions")
    ]
