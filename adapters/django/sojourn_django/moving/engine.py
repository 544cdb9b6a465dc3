"""The setting MOVE_FROM."""

from importlib import import_module
from typing import Any

from django.apps import apps
from django.contrib.sessions.backends import cache, cached_db, db
from django.core.checks import CheckMessage, Error, Warning
from django.core.exceptions import ImproperlyConfigured

NO_TABLE = 'Keep "django.contrib.sessions" in INSTALLED_APPS until you remove SOJOURN["MOVE_FROM"].'
KEEP_PICKLE = (
    "The previous engine keeps the types of values, as in {17: 2}, and so does MOVE_FROM. "
    'Set SOJOURN["PICKLE"] = True, so that this lasts when you remove MOVE_FROM.'
)


def engine_named(name: str) -> Any:
    """Return the SessionStore class of the previous engine."""
    try:
        engine = import_module(name).SessionStore
    except (ImportError, AttributeError, TypeError):
        engine = object
    if not issubclass(engine, db.SessionStore | cache.SessionStore):
        raise ImproperlyConfigured(
            'SOJOURN["MOVE_FROM"] must be the previous SESSION_ENGINE: "django.contrib.sessions.backends." with "db", '
            f'"cached_db" or "cache", or an engine that extends one of those. It is {name!r}.'
        )
    return engine


def pickles(name: str) -> bool:
    """Say whether the engine of this name, if any, keeps its values in a cache."""
    return bool(name) and issubclass(engine_named(name), cache.SessionStore | cached_db.SessionStore)


def check_move(name: str, *, sets_pickle: bool) -> list[CheckMessage]:
    found: list[CheckMessage] = []
    needs_table = engine_named(name) in (db.SessionStore, cached_db.SessionStore)
    if needs_table and not apps.is_installed("django.contrib.sessions"):
        found.append(Error(NO_TABLE, id="sojourn.E010"))
    if pickles(name) and not sets_pickle:
        found.append(Warning(KEEP_PICKLE, id="sojourn.W010"))
    return found
