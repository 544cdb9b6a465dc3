"""A project's own tests, each run in a process of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from django.test import SimpleTestCase

SETTINGS = """
SECRET_KEY = "for tests only"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions", "sojourn_django"]
SESSION_ENGINE = "sojourn_django"
SOJOURN = {"URL": "https://127.0.0.1:1", "API_KEY_FILE": "only-in-production", "POLICY": "shop"}
TEST_RUNNER = "sojourn_django.testing.Runner"
"""
TESTS = """
import os

from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import TestCase
from sojourn_django.config import get_config


class First(TestCase):
    def test_one(self):
        user = User.objects.create(username="ann")
        self.client.force_login(user)
        self.assertEqual(get_user(self.client), user)
        self.assertEqual(type(self.client.session).__module__, os.environ["EXPECTED_STORE"])
        if "sojourn" in os.environ["EXPECTED_STORE"]:
            self.assertEqual(len(get_config().api.call("GET", "/v1/users/1/sessions")["sessions"]), 1)
            get_config().api.call("PUT", "/v1/users/1/lock", {})
        else:
            user.delete()  # The adapter would tell Sojourn.

    test_two = test_one


class Second(First):
    pass
"""
MANAGE, PYTEST = ["django", "test"], ["pytest"]


class ProjectTests(SimpleTestCase):
    def run_project(self, command, store, **environment):
        with tempfile.TemporaryDirectory() as project:
            Path(project, "settings.py").write_text(SETTINGS)
            Path(project, "test_shop.py").write_text(TESTS)
            Path(project, "conftest.py").write_text('pytest_plugins = ["sojourn_django.pytest_plugin"]')
            Path(project, "scratch").mkdir()
            environment |= {"DJANGO_SETTINGS_MODULE": "settings", "PYTHONPATH": str(Path(__file__).parents[1])}
            environment |= {"EXPECTED_STORE": store, "TMPDIR": f"{project}/scratch"}
            done = subprocess.run(
                [sys.executable, "-m", *command],
                cwd=project,
                env=os.environ | environment,
                capture_output=True,
                text=True,
            )
            output = done.stdout + done.stderr
            self.assertEqual(done.returncode, 0, output)
            self.assertRegex(output, "Ran 4 tests|4 passed")
            self.assertEqual(list(Path(project, "scratch").glob("*/log")), [], "a server was not stopped")
        return output

    def test_manage_starts_a_sojourn_for_each_worker(self):
        self.run_project([*MANAGE, "--parallel=2"], "sojourn_django.store")

    def test_pytest_starts_sojourn(self):
        self.run_project(PYTEST, "sojourn_django.store")

    def test_without_sojourn_djangos_engine_is_used(self):
        self.run_project(MANAGE, "django.contrib.sessions.backends.db", SOJOURN_BINARY="", PATH="")
