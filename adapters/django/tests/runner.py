import json
import tempfile

from django.test import override_settings
from django.test.runner import DiscoverRunner

from sojourn_django.client.dev import API_KEY, dev_server

# Beside the key "dev": another application with the same users, and one with users of its own.
BLOG_KEY, SHOP_KEY = "the-key-of-the-blog-" * 2, "the-key-of-the-shop-" * 2
CALLERS = [
    {"name": "blog", "realm": "default", "key": BLOG_KEY, "scopes": ["validate", "write"]},
    {"name": "shop", "realm": "shop", "key": SHOP_KEY, "scopes": ["validate", "write"]},
]


class Runner(DiscoverRunner):
    """Runs the tests against a `sojourn dev` of their own."""

    def run_tests(self, *args, **kwargs):
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as keys:
            json.dump(CALLERS, keys)
            keys.flush()
            with (
                dev_server(f"--api-keys-file={keys.name}") as url,
                override_settings(SOJOURN={"URL": url, "API_KEY": API_KEY}),
            ):
                return super().run_tests(*args, **kwargs)
