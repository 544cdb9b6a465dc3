"""Runs Django's own tests, and writes each one's result."""

import json
from typing import Any
from unittest import TestCase, TestSuite, TextTestResult

import environment
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.contrib.sessions.backends import cache
from django.test import modify_settings
from django.test.runner import DiscoverRunner
from django.test.utils import iter_test_cases
from django.utils.module_loading import import_string


class Result(TextTestResult):
    def startTestRun(self) -> None:
        self.results: dict[str, str] = {}

    def addSuccess(self, test: TestCase) -> None:
        super().addSuccess(test)
        self.results[test.id()] = "passed"

    def stopTestRun(self) -> None:
        for test, text in [*self.skipped, *self.expectedFailures, *self.failures, *self.errors]:
            self.results[getattr(test, "test_case", test).id()] = text  # A subtest counts as its test.
        environment.RESULTS.write_text(json.dumps(self.results, indent=1))


class Runner(DiscoverRunner):
    def get_resultclass(self) -> type[Result]:
        return Result

    def build_suite(self, *args: Any, **kwargs: Any) -> TestSuite:
        """Leave out the tests of the password hashers, which are slow and use no session."""
        tests = iter_test_cases(super().build_suite(*args, **kwargs))
        return TestSuite(test for test in tests if not test.id().startswith("auth_tests.test_hashers."))

    def setup_test_environment(self, **kwargs: Any) -> None:
        super().setup_test_environment(**kwargs)
        # Some tests ask for Django's default hasher, and would take most of the run's time.
        PBKDF2PasswordHasher.iterations = 1000
        if environment.ON_SOJOURN:
            modify_settings(INSTALLED_APPS={"append": "sojourn_django"}).enable()
            # Most session and CSRF tests ignore SESSION_ENGINE, and import an engine by name.
            cache.SessionStore = import_string("sojourn_django.SessionStore")
