"""Gives a project's tests a Sojourn of their own, or else one of Django's own engines.

For manage.py test, set TEST_RUNNER = "sojourn_django.testing.Runner". For pytest, see pytest_plugin.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.util import Finalize
from typing import Any
from urllib.parse import quote

import django
from django.apps import apps
from django.conf import settings
from django.db.models.signals import post_save
from django.test import override_settings, runner

from .client import dev, devices
from .client.api import logger
from .config import get_config, is_engine
from .moving.engine import pickles

# These describe the real Sojourn, or the move to it.
REPLACED = ("API_KEY_FILE", "CA_FILE", "CERT_FILE", "KEY_FILE", "POLICY", "MOVE_FROM")
FALLBACK = "The tests keep their sessions in %s, because sojourn or redis-server is not on the PATH."


@contextmanager
def sessions_for_tests() -> Iterator[None]:
    """Run `sojourn dev`, and point the settings at it. Without the programs, use Django's engine."""
    has_programs = dev.find_binary() and (shutil.which("redis-server") or shutil.which("valkey-server"))
    with _dev_server() if has_programs else _djangos_engine():
        yield


@contextmanager
def _dev_server() -> Iterator[None]:
    options = _options()
    with dev.dev_server() as url, override_settings(SOJOURN=options | {"URL": url, "API_KEY": dev.API_KEY}):
        post_save.connect(_forget_earlier_user)
        try:
            yield
        finally:
            post_save.disconnect(_forget_earlier_user)


@contextmanager
def _djangos_engine() -> Iterator[None]:
    changed: dict[str, Any] = {"SOJOURN": None, "SESSION_ENGINE": "django.contrib.sessions.backends.db"}
    if str(_options().get("PICKLE")).lower() in ("true", "1") or not apps.is_installed("django.contrib.sessions"):
        caches = settings.CACHES | {__name__: {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
        changed |= {"SESSION_ENGINE": "django.contrib.sessions.backends.cache"}
        changed |= {"CACHES": caches, "SESSION_CACHE_ALIAS": __name__}
    logger.warning(FALLBACK, changed["SESSION_ENGINE"])
    with override_settings(**changed):
        yield


def _options() -> dict[str, Any]:
    """Return those of the project's options that its tests keep."""
    given = getattr(settings, "SOJOURN", None) or {}
    kept = {name: value for name, value in given.items() if name not in REPLACED}
    return kept | ({"PICKLE": True} if pickles(given.get("MOVE_FROM") or "") else {})


def _forget_earlier_user(instance: Any, created: bool, **_: Any) -> None:
    """A test's rollback does not reach Sojourn, so a new user could inherit the sessions and the lock of their id."""
    is_user = created and instance._meta.concrete_model._meta.label_lower == settings.AUTH_USER_MODEL.lower()
    if is_user and is_engine():
        api, user_id = get_config().api, get_config().users.user_id(instance)
        devices.log_out_user(api, user_id)
        api.call("DELETE", f"/v1/users/{quote(user_id, safe='')}/lock")


def _init_worker(*args: Any) -> None:
    """Workers have databases of their own, with the same user ids, so each needs a Sojourn of its own too."""
    if not apps.ready:  # The worker is a new process, not a fork.
        django.setup()
    stack = ExitStack()
    stack.enter_context(sessions_for_tests())
    Finalize(None, stack.close, exitpriority=0)
    # Last, because it runs the system checks, which must not see the real settings.
    runner._init_worker(*args)  # type: ignore[attr-defined]


class ParallelTestSuite(runner.ParallelTestSuite):
    init_worker = _init_worker


class Runner(runner.DiscoverRunner):
    """Django's runner, within sessions_for_tests()."""

    parallel_test_suite = ParallelTestSuite

    def run_tests(self, *args: Any, **kwargs: Any) -> int:
        with sessions_for_tests():
            return super().run_tests(*args, **kwargs)
