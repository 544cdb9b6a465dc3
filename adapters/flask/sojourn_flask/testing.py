"""The pytest plugin."""

from collections.abc import Iterator

import pytest

from .client.api import Api
from .client.dev import redirected_to_dev_server


@pytest.fixture(scope="session")
def sojourn_flask() -> Iterator[Api]:
    """Start `sojourn dev`, and make every Flask application use it. The value can call Sojourn's whole API."""
    with redirected_to_dev_server() as api:
        yield api
