"""The settings of Django's own tests. Its runtests.py sets INSTALLED_APPS, so the runner adds to that."""

import environment
from test_sqlite import *  # noqa: F403

TEST_RUNNER = "django_runner.Runner"

if environment.ON_SOJOURN:
    SESSION_ENGINE = "sojourn_django"
    SOJOURN = environment.SOJOURN
