"""Calls to Sojourn's API, and their errors. No message holds a token, a key or a value."""

import json
import logging
import time
from typing import Any

from .options import Options
from .transport import Transport

Json = dict[str, Any]

RETRY_SECONDS = 0.05

logger = logging.getLogger(__name__.partition(".")[0])  # named after the adapter that holds this package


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
                return _only_result(*self._send(method, path, content, deadline))
            except Unavailable as outage:
                if outage.retry_after is None or time.monotonic() + outage.retry_after >= deadline:
                    raise
                time.sleep(outage.retry_after)
        return _only_result(*self._send(method, path, content, deadline))

    def call_list(self, path: str, items: list[Json]) -> list[Json]:
        """Return a result for each item. That of an item that has failed has only "error"."""
        deadline = time.monotonic() + self.options.timeout
        body, _ = self._send("POST", path, json.dumps({"items": items}).encode(), deadline)
        if len(results := body.get("results", [])) != len(items):
            raise Unavailable("Something other than Sojourn answered")
        return list(results)

    def _send(self, method: str, path: str, content: bytes, deadline: float) -> tuple[Json, float]:
        """Return a successful answer's body, and the seconds to wait before an item in it is repeated."""
        try:
            answer = self._transport.send(method, path, content, deadline)
        except OSError as error:
            raise Unavailable(f"Sojourn did not answer: {error}", RETRY_SECONDS) from None
        body, wait = {} if answer.status == 204 else _object(answer.body), answer.retry_after or RETRY_SECONDS
        if body is None or answer.status >= 300:
            raise _error(answer.status, body or {}, wait)
        return body, wait


def _only_result(body: Json, wait: float) -> Json:
    """The browser's operations take a list and answer with one. Return the result of its only item."""
    result: Json = body["results"][0] if "results" in body else body
    if "results" in body and "error" in result:
        raise _error(result["error"]["status"], result["error"], wait)
    return result


def _error(status: int, body: Json, wait: float) -> SojournError:
    retry_after = wait if status >= 500 else None
    if "code" not in body:
        return Unavailable(f"Something other than Sojourn answered, with status {status}", retry_after)
    if body["code"] == "not_found":
        return Unavailable(
            "Sojourn lacks this operation. Check the URL (no /v1), and upgrade Sojourn to 0.2.0 or later."
        )
    if status >= 500 or status in (401, 403, 429):  # A refused key says nothing about the session either.
        return Unavailable(str(Problem(body)), retry_after)
    return Problem(body)


def _object(text: bytes) -> Json | None:
    try:
        body = json.loads(text.decode())
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
