"""Settings, checks and connections."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import django
from django.conf import settings
from django.core.checks import run_checks
from django.core.exceptions import ImproperlyConfigured
from django.test import SimpleTestCase, modify_settings, override_settings
from packaging.requirements import Requirement

import sojourn_django
from sojourn_django import Unavailable
from sojourn_django.config import get_config
from sojourn_django.middleware import SessionMiddleware

from .case import call, configured, new_session, outage, record_of
from .runner import BLOG_KEY

OURS = "sojourn_django.middleware.SessionMiddleware"
DJANGOS = "django.contrib.sessions.middleware.SessionMiddleware"


def failed_checks(**kwargs):
    return [message.id for message in run_checks(**kwargs) if message.id.startswith("sojourn.")]


class PackageTests(SimpleTestCase):
    def test_pip_keeps_the_version_of_django_that_runs_these_tests(self):
        project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
        allowed = {each.name: each.specifier for each in map(Requirement, project["dependencies"])}
        self.assertIn(django.__version__, allowed["Django"])
        self.assertIn("Framework :: Django :: {}.{}".format(*django.VERSION), project["classifiers"])


class SettingsTests(SimpleTestCase):
    def test_a_bad_setting_stops_the_start_and_is_named(self):
        bad = {
            "URL": [
                None,
                "",
                "localhost:8080",
                "http://",
                "http://a:b",
                "http://me:hunter2@a",
                "http://a?b",
                "http://[",
            ],
            "API_KEY": [None, " ", "hunter2\nhunter2"],
            "API_KEY_FILE": ["/beside/a/key"],
            "TIMEOUT": [0, 0.0, -1, "5s", "nan", True],
            "NAMESPACE": ["a:b"],
            "POLICY": ["a b"],
            "SHARED_LOGIN": ["no", 2],
            "USER_MAPPER": ["no.Such"],
            "CA_FILE": ["/without/https"],
            "PASSIVE_PATHS": [["poll"], [1], True, "poll"],
            "IMPERSONATION_MODULES": [["a/b"]],
            "APIKEY": ["hunter2"],
        }
        for name, values in bad.items():
            for value in values:
                with self.subTest(name=name, value=value), configured(**{name: value}):
                    with self.assertRaisesMessage(ImproperlyConfigured, name) as raised:
                        SessionMiddleware(print)
                    self.assertNotIn("hunter2", str(raised.exception))
                    self.assertEqual(failed_checks(), ["sojourn.E001"])

    def test_settings_as_variables_give_them(self):
        with configured(URL=f" {settings.SOJOURN['URL']}/\n", API_KEY="dev\n", TIMEOUT="30", POLICY="", CA_FILE=None):
            self.assertIsNotNone(record_of(new_session()))

    def test_checks(self):
        self.assertEqual(failed_checks(), [])
        with override_settings(SOJOURN=None):
            self.assertEqual(failed_checks(), ["sojourn.E001"])
        with override_settings(SESSION_ENGINE="django.contrib.sessions.backends.db"):
            self.assertEqual(failed_checks(), ["sojourn.W003"])
        with modify_settings(MIDDLEWARE={"remove": DJANGOS}):
            self.assertEqual(failed_checks(), ["sojourn.W005"])
        with override_settings(SESSION_FILE_PATH="/sessions"):
            self.assertEqual(failed_checks(), ["sojourn.W007"])
        with configured(API_KEY="wrong"):
            self.assertEqual(failed_checks(), ["sojourn.W008"])
        with configured(API_KEY=BLOG_KEY):
            self.assertEqual(failed_checks(), ["sojourn.W009"])
        for key, codes in ((BLOG_KEY, ["sojourn.W009", "sojourn.E011"]), ("dev", [])):
            with configured(API_KEY=key, MOVE_FROM="django.contrib.sessions.backends.db"):
                self.assertEqual(failed_checks(), codes)
        with outage():
            self.assertEqual(failed_checks(), [])
        without_djangos = {"INSTALLED_APPS": {"remove": ["django.contrib.sessions", "sessions_tests"]}}
        with modify_settings(MIDDLEWARE={"remove": DJANGOS, "prepend": OURS}, **without_djangos):
            self.assertEqual(failed_checks(include_deployment_checks=True), ["sojourn.W001"])

    def test_a_policy_that_cuts_the_lifetime_or_is_mistyped_is_reported_once_at_the_start(self):
        call("PUT", "/v1/policies/half-an-hour", {"idleTimeoutSeconds": 1800, "absoluteTimeoutSeconds": 3600})
        for policy, code in (("half-an-hour", "sojourn.W004"), ("mistyped", "sojourn.E004")):
            with configured(POLICY=policy), self.assertLogs("sojourn_django", "WARNING") as log:
                for _ in range(2):
                    SessionMiddleware(print)
                self.assertEqual(failed_checks(), [code])
            self.assertEqual([policy in line for line in log.output], [True])

    def test_the_key_file_is_read_again(self):
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "key")
        file.write_text("wrong\n")
        with configured(API_KEY=None, API_KEY_FILE=file):
            with self.assertRaisesMessage(Unavailable, "unauthorized"):
                new_session()
            file.write_bytes(b"\xef\xbb\xbfdev\r\n")
            deadline = time.monotonic() + 30
            while get_config().api.options.api_key() == "wrong" and time.monotonic() < deadline:
                time.sleep(0.05)
            file.unlink()
            self.assertIsNotNone(record_of(new_session()))


class ConnectionTests(SimpleTestCase):
    def reads_its_own(self, name):
        token = new_session(attributes={"name": name})
        return all(record_of(token)["attributes"] == {"name": name} for _ in range(50))

    def test_threads_get_their_own_answers(self):
        with ThreadPoolExecutor(8) as pool:
            self.assertTrue(all(pool.map(self.reads_its_own, "abcdefgh")))

    def test_a_fork_gets_its_own_answers(self):
        self.enterContext(configured())
        new_session()  # leaves one connection for the child to inherit
        if (child := os.fork()) == 0:
            try:
                os._exit(0 if self.reads_its_own("child") else 1)
            finally:
                os._exit(2)
        self.assertTrue(self.reads_its_own("parent"))
        self.assertEqual(os.waitpid(child, 0)[1], 0)

    def test_a_kept_connection_that_was_closed_is_replaced(self):
        token = new_session()
        for connection, _ in get_config().api._transport._idle:
            connection.shutdown(socket.SHUT_RDWR)
        self.assertIsNotNone(record_of(token))

    def test_the_client_works_without_django(self):
        program = """if True:
            import sys
            sys.modules["django"] = sys.modules["asgiref"] = None
            from client.api import Api
            from client.browser import Browser
            from client.options import DEFAULTS, Options
            browser = Browser(Api(Options(DEFAULTS | {"URL": sys.argv[1], "API_KEY": "dev", "NAMESPACE": "x"})), [])
            browser.commit("save", set={"x:a": 1})
            print(browser.token, end="")
        """
        command = [sys.executable, "-c", program, settings.SOJOURN["URL"]]
        token = subprocess.check_output(command, cwd=Path(sojourn_django.__file__).parent, text=True)
        self.assertEqual(record_of(token)["attributes"], {"x:a": 1})

    def test_an_answer_that_is_not_http_is_an_outage(self):
        server = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        with configured(URL=f"http://127.0.0.1:{server.getsockname()[1]}"), ThreadPoolExecutor(1) as pool:
            attempt = pool.submit(new_session)
            self.enterContext(server.accept()[0]).sendall(b"-ERR unknown command\r\n")
            self.assertRaisesMessage(Unavailable, "not HTTP", attempt.result)

    def test_silence_ends_in_a_timeout(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        for scheme in ("http", "https"):
            url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"
            with configured(URL=url, TIMEOUT=0.1), self.assertRaisesMessage(Unavailable, "timed out"):
                new_session()
