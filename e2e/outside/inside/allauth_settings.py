"""The settings of allauth's test project, and on Sojourn the three lines of docs/django.md."""

import environment
from tests.projects.regular.settings import *  # noqa: F403
from tests.projects.regular.settings import INSTALLED_APPS

if environment.POSTGRES:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "HOST": environment.POSTGRES,
            "NAME": "allauth",
            "USER": "postgres",
        }
    }

if environment.ON_SOJOURN:
    SESSION_ENGINE = "sojourn_django"
    SOJOURN = environment.SOJOURN
    INSTALLED_APPS = [*INSTALLED_APPS, "sojourn_django"]
