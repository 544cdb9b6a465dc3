"""A pytest plugin that selects allauth's social providers, and writes each test's result."""

import gc
import json
from pathlib import Path

import environment
import pytest

results: dict[str, str] = {}

gc.set_threshold(100_000)  # As in Django's runtests.py, to save CPU time.


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--providers", help="test only these social providers, separated by commas")


@pytest.hookimpl(tryfirst=True)  # The first answer counts, and allauth's own hook always gives one.
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    providers = config.getoption("providers")
    is_provider = collection_path.is_dir() and collection_path.parent.name == "providers"
    return True if providers and is_provider and collection_path.name not in providers.split(",") else None


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """A test has a report for its set-up, its call, each subtest and its teardown. All must pass."""
    if not report.passed:
        results[report.nodeid] = report.longreprtext
    elif report.when == "call":
        results.setdefault(report.nodeid, "passed")


def pytest_sessionfinish(exitstatus: int) -> None:
    if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        environment.RESULTS.write_text(json.dumps(results, indent=1))
