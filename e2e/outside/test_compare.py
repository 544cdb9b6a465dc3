from unittest import TestCase

from compare import PASSED, Minimum, Results, Run, faults

STOCK = {"a": PASSED, "b": PASSED, "broken": "ImportError"}


def verdict(sojourn: Results, listed: dict[str, str], stock: Results = STOCK, commits: tuple[int, int] = (0, 5)) -> str:
    return "\n".join(faults(Run(stock, commits[0]), Run(sojourn, commits[1]), listed, Minimum(passed=2, commits=5)))


class VerdictTests(TestCase):
    def test_equal_results_pass(self) -> None:
        self.assertEqual(verdict(STOCK, {}), "")

    def test_a_listed_failure_passes(self) -> None:
        self.assertEqual(verdict(STOCK | {"b": "KeyError"}, {"b": "safer"}), "")

    def test_any_other_result_on_sojourn_fails(self) -> None:
        self.assertIn(
            "b passes on the stock store, but not on Sojourn:\nKeyError", verdict(STOCK | {"b": "KeyError"}, {})
        )
        self.assertIn("not on Sojourn:\nskipped", verdict(STOCK | {"b": "skipped"}, {}))
        self.assertIn("It did not run", verdict({"a": PASSED}, {}))

    def test_a_wrong_entry_of_the_list_fails(self) -> None:
        self.assertIn("b is listed, but passes", verdict(STOCK, {"b": "safer"}))
        self.assertIn("b is listed, but did not run", verdict({"a": PASSED}, {"b": "safer"}))
        self.assertIn("b is listed without a reason", verdict(STOCK | {"b": "KeyError"}, {"b": " "}))
        self.assertIn("broken is listed, but does not pass on the stock", verdict(STOCK, {"broken": "safer"}))
        self.assertIn("typo is listed, but does not pass on the stock", verdict(STOCK, {"typo": "safer"}))

    def test_a_suite_that_fails_on_both_stores_fails(self) -> None:
        self.assertIn("Only 0 tests pass", verdict({"a": "ImportError"}, {}, stock={"a": "ImportError"}))

    def test_a_run_on_the_wrong_store_fails(self) -> None:
        self.assertIn("The run on Sojourn made 4 commits", verdict(STOCK, {}, commits=(0, 4)))
        self.assertIn("The run on the stock store made 1 commits", verdict(STOCK, {}, commits=(1, 5)))
