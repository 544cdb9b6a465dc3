"""The entry in INSTALLED_APPS. Without it, management commands and task workers would never import this package."""

from django.apps import AppConfig
from django.core.checks import Tags, register

from . import checks, revocation, session_table, sockets


class SojournConfig(AppConfig):
    name = "sojourn_django"
    verbose_name = "Sojourn"

    def ready(self) -> None:
        revocation.connect()
        session_table.install()
        sockets.install()
        register(checks.check_settings)
        register(checks.check_cookie, Tags.security, deploy=True)
