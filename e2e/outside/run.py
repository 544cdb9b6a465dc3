"""Runs other projects' tests on Django's stock session store and on Sojourn, and compares the results."""

import argparse
import json
import os
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import servers
from compare import Minimum, Run, faults, passed

HERE = Path(__file__).resolve().parent
# make/outside.mk unpacks the source distributions into the virtual environment.
WORK = Path(sys.prefix)
IMPORT_PATH = [HERE / "inside", WORK / "django", HERE.parents[1] / "adapters/django"]


@dataclass(frozen=True)
class Suite:
    project: str  # its directory in WORK, and its table in differences.toml
    arguments: list[str]  # of the Python interpreter
    minimum: Minimum
    postgres: bool = False


DJANGO = ["tests/runtests.py", "--settings=django_settings", "--parallel=1"]
ALLAUTH = ["-m", "pytest", "--ds=allauth_settings", "-p", "allauth_plugin", "--quiet", "--tb=short"]
ALLAUTH += [f"tests/apps/{app}" for app in ("account", "mfa", "headless", "usersessions", "socialaccount")]
# Half of allauth's tests repeat the same OAuth flows for each provider. These providers stand for
# OAuth 1 and 2, or use the session in a way of their own.
PROVIDERS = "twitter,github,apple,dummy,facebook,google,openid,openid_connect,saml"

SUITES = {
    "django": Suite("django", [*DJANGO, "sessions_tests", "auth_tests", "csrf_tests"], Minimum(1500, 500)),
    "allauth": Suite("allauth", [*ALLAUTH, "--no-migrations", f"--providers={PROVIDERS}"], Minimum(1200, 3000)),
    "allauth-postgres": Suite("allauth", ALLAUTH, Minimum(2100, 6000), postgres=True),
}


def run(name: str, store: str, postgres: str) -> Run:
    """Run a suite on a store. The stock store's run also gets a server, whose count shows that it was not called."""
    suite, stem = SUITES[name], WORK / f"{name}-{store}"
    results, log = stem.with_suffix(".json"), stem.with_suffix(".log")
    results.unlink(missing_ok=True)
    with servers.sojourn() as sojourn, log.open("w") as output:
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, IMPORT_PATH)),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(WORK / "bytecode"),
            "OUTSIDE_STORE": store,
            "OUTSIDE_SOJOURN_URL": sojourn.url,
            "OUTSIDE_POSTGRES": postgres,
            "OUTSIDE_RESULTS": str(results),
        }
        command = [sys.executable, *suite.arguments]
        subprocess.run(command, cwd=WORK / suite.project, env=environment, stdout=output, stderr=output, timeout=1800)
        if not results.exists():
            sys.exit(f"{log.read_text()}\n{name}'s tests did not finish on the store {store!r}.")
        return Run(json.loads(results.read_text()), sojourn.commits())


def check(name: str) -> bool:
    suite = SUITES[name]
    groups = tomllib.loads((HERE / "differences.toml").read_text()).get(suite.project, [])
    differences = {test: group["reason"] for group in groups for test in group["tests"]}
    with servers.postgres() if suite.postgres else nullcontext("") as postgres:
        stock, sojourn = run(name, "stock", postgres), run(name, "sojourn", postgres)
    found = faults(stock, sojourn, differences, suite.minimum)
    for fault in found:
        print(f"FAIL {fault}\n")
    print(
        f"{name}: {len(passed(stock))} of {len(stock.results)} tests pass on the stock store, "
        f"and {len(passed(stock) & passed(sojourn))} of those on Sojourn, with {sojourn.commits} commits. "
        f"Listed differences: {len(differences)}. Faults: {len(found)}.",
        flush=True,
    )
    return not found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=SUITES)
    verdicts = [check(name) for name in parser.parse_args().suites]
    sys.exit(0 if all(verdicts) else f"The logs and results are in {WORK}.")


if __name__ == "__main__":
    main()
