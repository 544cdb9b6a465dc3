"""For pytest-django: put pytest_plugins = ["sojourn_django.pytest_plugin"] into conftest.py."""

from collections.abc import Iterator

import pytest

from .testing import sessions_for_tests


@pytest.fixture(scope="session", autouse=True)
def sojourn() -> Iterator[None]:
    with sessions_for_tests():
        yield
