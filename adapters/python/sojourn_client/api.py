"""Calls to Sojourn's API, and their errors. No message holds a token, a key or a value."""

import json
import time
from typing import Any

from .options import Options
from .transport import Transport

Json = dict[str, Any]

RETRY_SECONDS = 0.05


class SojournError(Exception):
    """The base of this package's errors."""


class Unavailable(SojournError):
    """Sojourn gave no verdict. An adapter answers 503 and keeps the cookie."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds to wait before a repeat, or None if a repeat would not help


class Problem(SojournError):
    """Sojourn refused a request, and changed nothing."""

    def __init__(self, body: Json) -> None:
        super().__init__(f"Sojourn answered {body['code']}: {body.get('detail')}")
        self.code: str = body["code"]


class Api:
    """A client that all threads share."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self._transport = Transport(options)

    def call(self, method: str, path: str, body: Json | None = None, tries: int = 1) -> Json:
        """Return the answer, or raise Problem or Unavailable. A 503 or a lost answer is repeated up to tries."""
        deadline = time.monotonic() + self.options.timeout
        content = b"" if body is None else json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        for _ in range(tries - 1):
            try:
                return self._send(method, path, content, deadline)
            except Unavailable as outage:
                if outage.retry_after is None or time.monotonic() + outage.retry_after >= deadline:
                    raise
                time.sleep(outage.retry_after)
        return self._send(method, path, content, deadline)

    def _send(self, method: str, path: str, content: bytes, deadline: float) -> Json:
        try:
            answer = self._transport.send(method, path, content, deadline)
        except OSError as error:
            raise Unavailable(f"Sojourn did not answer: {error}", RETRY_SECONDS) from None
        status, body = answer.status, {} if answer.status == 204 else _object(answer.body)
        if body and "results" in body:  # The browser's operations take a list. Ours has one item.
            body = body["results"][0]
            status, body = (body["error"]["status"], body["error"]) if "error" in body else (status, body)
        retry_after = (answer.retry_after or RETRY_SECONDS) if status >= 500 else None
        if body is None or (status >= 300 and "code" not in body):
            raise Unavailable(f"Something other than Sojourn answered, with status {status}", retry_after)
        if status < 300:
            return body
        if body["code"] == "not_found":
            raise Unavailable("Sojourn lacks this operation. Check the URL, and upgrade Sojourn to 0.2.0 or later.")
        if status >= 500 or status in (401, 403, 429):  # A refused key says nothing about the session either.
            raise Unavailable(str(Problem(body)), retry_after)
        raise Problem(body)


def _object(text: bytes) -> Json | None:
    try:
        body = json.loads(text.decode())
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
