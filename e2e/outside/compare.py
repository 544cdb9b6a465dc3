"""The verdict on one suite, from its results on both stores and its list of differences."""

from collections.abc import Mapping
from dataclasses import dataclass

PASSED = "passed"

# A test's name, and PASSED or else what happened, such as a traceback.
Results = Mapping[str, str]


@dataclass(frozen=True)
class Run:
    results: Results
    commits: int  # as the server counted them


@dataclass(frozen=True)
class Minimum:
    """What a run must reach. Without it, a suite that fails on both stores or never calls Sojourn would pass."""

    passed: int
    commits: int


def passed(run: Run) -> set[str]:
    return {test for test, result in run.results.items() if result == PASSED}


def faults(stock: Run, sojourn: Run, differences: Mapping[str, str], minimum: Minimum) -> list[str]:
    """Return why the suite fails, if it does. differences has the reason for each test that is to fail on Sojourn."""
    on_stock, on_sojourn = passed(stock), passed(sojourn)
    found = [
        f"{test} passes on the stock store, but not on Sojourn:\n{sojourn.results.get(test, 'It did not run.')}"
        for test in sorted(on_stock - on_sojourn - differences.keys())
    ]
    for test, reason in differences.items():
        if not reason.strip():
            found.append(f"{test} is listed without a reason.")
        if test not in on_stock:
            found.append(f"{test} is listed, but does not pass on the stock store.")
        elif test in on_sojourn:
            found.append(f"{test} is listed, but passes on Sojourn.")
        elif test not in sojourn.results:
            found.append(f"{test} is listed, but did not run on Sojourn.")
    if len(on_stock) < minimum.passed:
        found.append(f"Only {len(on_stock)} tests pass on the stock store, and at least {minimum.passed} should.")
    if stock.commits:
        found.append(f"The run on the stock store made {stock.commits} commits to Sojourn.")
    if sojourn.commits < minimum.commits:
        found.append(f"The run on Sojourn made {sojourn.commits} commits, and should make at least {minimum.commits}.")
    return found
