"""Starts `sojourn dev` for an application's tests."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from .api import Api, SojournError
from .options import DEFAULTS, Options
from .transport import Transport

API_KEY = "dev"
START_SECONDS = 60


def find_binary() -> str | None:
    """Return the program that SOJOURN_BINARY names, or else `sojourn` on the PATH, or None."""
    return os.environ.get("SOJOURN_BINARY") or shutil.which("sojourn")


@contextmanager
def dev_server(*flags: str) -> Iterator[str]:
    """Run Sojourn with an empty Redis of its own, on free loopback ports, and yield its URL. Its key is API_KEY."""
    if not (binary := find_binary()):
        raise SojournError("Put sojourn on the PATH, or set SOJOURN_BINARY.")
    if not shutil.which(binary):
        raise SojournError(f"SOJOURN_BINARY names {binary}, which is no program.")
    # The application's own SOJOURN_ variables could point the server at a real Redis.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SOJOURN_")}
    with tempfile.TemporaryDirectory() as directory, open(Path(directory, "log"), "w") as log:
        command = [binary, "dev", "--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0", f"--data-dir={directory}"]
        command += [f"--api-key={API_KEY}", *flags]
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as server:
            try:
                yield _await_url(server, Path(log.name))
            finally:
                server.terminate()


def _await_url(server: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        for line in log.read_text().splitlines():
            if '"listener":"api"' in line and line.endswith("}"):
                return f"http://{json.loads(line)['addr']}"
        time.sleep(0.05)
    raise SojournError("sojourn dev did not start:\n" + log.read_text())


@contextmanager
def redirected_to_dev_server() -> Iterator[Api]:
    """Send every client's calls to a dev_server, whatever its settings say. Yield a client with every scope."""
    with dev_server() as url:
        options = Options(DEFAULTS | {"URL": url, "API_KEY": API_KEY, "NAMESPACE": "tests"})
        send = Transport(options).send
        with mock.patch.object(Transport, "send", lambda _, *request: send(*request)):
            yield Api(options)
