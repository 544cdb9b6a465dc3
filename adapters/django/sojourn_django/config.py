"""The SOJOURN setting."""

import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.http import HttpRequest
from django.utils.module_loading import import_string

from .client import options
from .client.api import Api
from .moving.engine import pickles

DEFAULTS = options.DEFAULTS | {
    "NAMESPACE": "django",
    "USER_MAPPER": "sojourn_django.users.ByPrimaryKey",
    "CLIENT_IP": "sojourn_django.config.remote_addr",
    "MOVE_FROM": "",
    "PICKLE": "False",
}
LISTS = ("PASSIVE_PATHS", "IMPERSONATION_MODULES")


def remote_addr(request: HttpRequest) -> str:
    """The default CLIENT_IP: the address of the peer."""
    return request.META.get("REMOTE_ADDR") or ""


class Config:
    """The checked settings, and the client that they describe. A bad one raises ImproperlyConfigured."""

    def __init__(self) -> None:
        given = getattr(settings, "SOJOURN", None)
        if not isinstance(given, Mapping):
            raise ImproperlyConfigured('Set SOJOURN = {"URL": ..., "API_KEY": ...} in the settings.')
        for name in given.keys() - {*DEFAULTS, *LISTS}:
            raise _invalid(name, f"is unknown; the settings are {', '.join([*DEFAULTS, *LISTS])}")
        texts = DEFAULTS | options.as_texts(given)
        try:
            self.api = Api(options.Options(texts))
            self.sets_pickle = options.as_boolean("PICKLE", texts["PICKLE"])
        except options.InvalidOption as error:
            raise _invalid(*error.args) from None
        self.prefix = self.api.options.namespace + ":"
        self.users = _imported("USER_MAPPER", texts)()
        self.client_ip: Callable[[HttpRequest], str] = _imported("CLIENT_IP", texts)
        self.move_from = texts["MOVE_FROM"]
        self.pickle = pickles(self.move_from) or self.sets_pickle
        self.passive_paths = _listed("PASSIVE_PATHS", given, "/.*", 'paths such as "/poll" or "/status/*"')
        self.impersonation_modules = _listed("IMPERSONATION_MODULES", given, r"\w+(\.\w+)*", "dotted paths")

    def is_passive(self, request: HttpRequest) -> bool:
        return any(fnmatchcase(request.path_info, pattern) for pattern in self.passive_paths)


get_config = cache(Config)


def is_engine() -> bool:
    """Say whether SESSION_ENGINE is this package, or a module with a subclass of its store."""
    from .store import SessionStore  # That module imports this one.

    try:
        return issubclass(import_module(settings.SESSION_ENGINE).SessionStore, SessionStore)
    except (ImportError, AttributeError):  # Django reports that when it starts.
        return False


@receiver(setting_changed)
def _forget_config(setting: str, **_: Any) -> None:
    if setting == "SOJOURN":
        get_config.cache_clear()


def _invalid(name: str, complaint: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f'SOJOURN["{name}"] {complaint}.')


def _listed(name: str, given: Mapping[str, Any], pattern: str, meaning: str) -> list[str]:
    """Take a list, or text with commas as an environment variable gives it."""
    items = given.get(name) or []
    if isinstance(items, str):
        items = items.replace(",", " ").split()
    is_list = isinstance(items, list | tuple | set)
    if not is_list or not all(isinstance(item, str) and re.fullmatch(pattern, item) for item in items):
        raise _invalid(name, f"must be a list of {meaning}")
    return list(items)


def _imported(name: str, texts: dict[str, str]) -> Any:
    try:
        return import_string(texts[name])
    except ImportError as error:
        raise _invalid(name, f"must be a dotted path that can be imported: {error}") from None
