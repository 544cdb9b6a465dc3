"""The servers of one run. Each keeps its files in a temporary directory, and ends with its context."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen


@dataclass(frozen=True)
class Sojourn:
    url: str
    metrics_url: str

    def commits(self) -> int:
        """Return how many writes of browsers' sessions the server has answered."""
        with urlopen(self.metrics_url, timeout=60) as response:
            metrics = response.read().decode()
        counts = re.findall(
            r'^sojourn_http_requests_total\{code="200",operation="commitBrowser\w*"\} (\S+)', metrics, re.M
        )
        return int(sum(map(float, counts)))


@contextmanager
def sojourn() -> Iterator[Sojourn]:
    """Run `sojourn dev` with its default settings, on free ports."""
    with tempfile.TemporaryDirectory() as directory:
        command = [os.environ["SOJOURN_BINARY"], "dev", f"--data-dir={directory}"]
        command += ["--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0"]
        with _running(command, ready=['"listener":"api"', '"listener":"ops"']) as lines:
            api, ops = (json.loads(line)["addr"] for line in lines)
            yield Sojourn(f"http://{api}", f"http://{ops}/metrics")


@contextmanager
def postgres() -> Iterator[str]:
    """Run PostgreSQL, and give the directory of its Unix socket."""
    with tempfile.TemporaryDirectory() as directory:
        options: dict[str, Any] = {"cwd": directory}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            options["user"] = "nobody"
            subprocess.run(["chown", "nobody", directory], check=True)
        init = ["initdb", "--pgdata=data", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        subprocess.run([*init, "--no-sync"], check=True, stdout=subprocess.DEVNULL, **options)
        command = ["postgres", "-D", "data", "-k", directory, "--listen_addresses=", "--fsync=off"]
        with _running(command, ready=["ready to accept connections"], **options):
            yield directory


@contextmanager
def _running(command: list[str], ready: list[str], **options: Any) -> Iterator[list[str]]:
    """Run a server, wait until its log has each text of ready, and give the lines that have them."""
    with (
        tempfile.NamedTemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log, **options) as server,
    ):
        try:
            deadline = time.monotonic() + 120
            while True:
                output = Path(log.name).read_text()
                found = [re.search(f"^.*{re.escape(text)}.*\n", output, re.M) for text in ready]
                if all(found):
                    break
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{output}")
                time.sleep(0.05)
            yield [match[0] for match in found if match]
        finally:
            server.send_signal(signal.SIGINT)
