import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from django.test import override_settings
from django.test.runner import DiscoverRunner

# Beside the key "dev": another application with the same users, and one with users of its own.
BLOG_KEY, SHOP_KEY = "the-key-of-the-blog-" * 2, "the-key-of-the-shop-" * 2
CALLERS = [
    {"name": "blog", "realm": "default", "key": BLOG_KEY, "scopes": ["validate", "write"]},
    {"name": "shop", "realm": "shop", "key": SHOP_KEY, "scopes": ["validate", "write"]},
]


class Runner(DiscoverRunner):
    """Runs the tests against a `sojourn dev` of their own."""

    def run_tests(self, *args, **kwargs):
        with tempfile.TemporaryDirectory() as directory, open(Path(directory, "log"), "w") as log:
            keys = Path(directory, "keys.yaml")
            keys.write_text(json.dumps(CALLERS))
            flags = ["--listen=127.0.0.1:0", "--ops-listen=127.0.0.1:0", f"--data-dir={directory}"]
            flags += ["--api-key=dev", f"--api-keys-file={keys}"]
            with subprocess.Popen([os.environ["SOJOURN_BINARY"], "dev", *flags], stdout=log, stderr=log) as server:
                try:
                    with override_settings(SOJOURN={"URL": await_url(server, Path(log.name)), "API_KEY": "dev"}):
                        return super().run_tests(*args, **kwargs)
                finally:
                    server.terminate()


def await_url(server, log):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        for line in log.read_text().splitlines():
            if '"listener":"api"' in line and line.endswith("}"):
                return "http://" + json.loads(line)["addr"]
        time.sleep(0.05)
    raise RuntimeError("sojourn dev did not start:\n" + log.read_text())
