"""The SOJOURN setting."""

import logging
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils.module_loading import import_string

from .client import options
from .client.api import Api

DEFAULTS = options.DEFAULTS | {
    "NAMESPACE": "django",
    "USER_MAPPER": "sojourn_django.users.ByPrimaryKey",
    "CLIENT_IP": "sojourn_django.config.remote_addr",
}

logger = logging.getLogger("sojourn_django")
warn_once = cache(logger.warning)


def remote_addr(request: HttpRequest) -> str:
    """The default CLIENT_IP: the address of the peer."""
    return request.META.get("REMOTE_ADDR") or ""


class Config:
    """The checked settings, and the client that they describe. A bad one raises ImproperlyConfigured."""

    def __init__(self) -> None:
        given = getattr(settings, "SOJOURN", None)
        if not isinstance(given, Mapping):
            raise ImproperlyConfigured('Set SOJOURN = {"URL": ..., "API_KEY": ...} in the settings.')
        for name in given.keys() - DEFAULTS.keys():
            raise _invalid(name, f"is unknown; the settings are {', '.join(DEFAULTS)}")
        # A variable that is unset or empty gives None or "", and means the default.
        texts = {name: str(value).strip() for name, value in given.items() if value is not None}
        texts = DEFAULTS | {name: text for name, text in texts.items() if text}
        try:
            self.api = Api(options.Options(texts))
        except options.InvalidOption as error:
            raise _invalid(*error.args) from None
        self.prefix = self.api.options.namespace + ":"
        self.users = _imported("USER_MAPPER", texts)()
        self.client_ip: Callable[[HttpRequest], str] = _imported("CLIENT_IP", texts)


get_config = cache(Config)


@receiver(setting_changed)
def _forget_config(setting: str, **_: Any) -> None:
    if setting == "SOJOURN":
        get_config.cache_clear()


def _invalid(name: str, complaint: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f'SOJOURN["{name}"] {complaint}.')


def _imported(name: str, texts: dict[str, str]) -> Any:
    try:
        return import_string(texts[name])
    except ImportError as error:
        raise _invalid(name, f"must be a dotted path that can be imported: {error}") from None
