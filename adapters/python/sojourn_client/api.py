"""Calls to Sojourn's API, and their errors. No message holds a token, a key or a value."""

import json
import logging
import os
import time
from functools import cache, partial
from typing import Any

from .batch import Batcher
from .options import Options
from .transport import Transport

Json = dict[str, Any]

RETRY_SECONDS = 0.05

logger = logging.getLogger(__name__.partition(".")[0])  # named after the adapter that holds this package
warn_once = cache(logger.warning)
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class SojournError(Exception):
    """The base of this package's errors."""


class Unavailable(SojournError):
    """Sojourn could not say whether the session is valid. An adapter answers 503 and keeps the cookie."""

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
        self._batchers: dict[tuple[int, str], Batcher] = {}

    def call(self, method: str, path: str, body: Json | None = None, tries: int = 1) -> Json:
        """Return the answer, or raise Problem or Unavailable. A 503 or a lost answer is repeated up to tries."""
        content = b"" if body is None else _to_json(body).encode()
        return self._call(method, path, content, self._deadline(), tries)

    def call_item(self, path: str, item: Json, tries: int, *, batch: bool) -> Json:
        """Like call, for one item of an operation that takes a list. With batch, it may share a list with others."""
        content, deadline = _to_json(item).encode(), self._deadline()
        send_alone = partial(self._call, "POST", path, _list_of([content]), deadline, tries)
        return self._batcher(path).send(content, deadline, send_alone) if batch else send_alone()

    def call_list(self, path: str, items: list[Json]) -> list[Json]:
        """Return a result for each item. The result of a failed item has only "error"."""
        return self._send_list(path, [_to_json(item).encode() for item in items], self._deadline())

    def _deadline(self) -> float:
        return time.monotonic() + self.options.timeout

    def _batcher(self, path: str) -> Batcher:
        key = os.getpid(), path  # A forked process must not wait for its parent's threads.
        if key not in self._batchers:
            self._batchers[key] = Batcher(partial(self._try_list, path))
        return self._batchers[key]

    def _call(self, method: str, path: str, content: bytes, deadline: float, tries: int) -> Json:
        for _ in range(tries - 1):
            try:
                return _only_result(*self._send(method, path, content, deadline))
            except Unavailable as outage:
                if outage.retry_after is None or time.monotonic() + outage.retry_after >= deadline:
                    raise
                time.sleep(outage.retry_after)
        return _only_result(*self._send(method, path, content, deadline))

    def _try_list(self, path: str, items: list[bytes], deadline: float) -> list[Json]:
        try:
            return self._send_list(path, items, deadline)
        except SojournError:  # Each item is then sent alone, which reports the error.
            return []

    def _send_list(self, path: str, items: list[bytes], deadline: float) -> list[Json]:
        body, _ = self._send("POST", path, _list_of(items), deadline)
        results: list[Json] = body.get("results", [])
        if len(results) != len(items):
            raise Unavailable("Something other than Sojourn answered")
        return results

    def _send(self, method: str, path: str, content: bytes, deadline: float) -> tuple[Json, float]:
        """Return a successful answer's body, and the seconds to wait before an item in it is repeated."""
        try:
            answer = self._transport.send(method, path, content, deadline)
        except OSError as error:
            raise Unavailable(f"Sojourn did not answer: {error}", RETRY_SECONDS) from None
        body = {} if answer.status == 204 else _parse_object(answer.body)
        retry_after = answer.retry_after or RETRY_SECONDS
        if body is None or answer.status >= 300:
            raise _error(answer.status, body or {}, retry_after)
        return body, retry_after


def _list_of(items: list[bytes]) -> bytes:
    return b'{"items":[%b]}' % b",".join(items)


def _only_result(body: Json, retry_after: float) -> Json:
    """Return the body or, if the operation answers with a list, the result of its only item."""
    if "results" not in body:
        return body
    result: Json = body["results"][0]
    if "error" in result:
        raise _error(result["error"]["status"], result["error"], retry_after)
    return result


def _error(status: int, body: Json, seconds: float) -> SojournError:
    retry_after = seconds if status >= 500 else None
    if "code" not in body:
        return Unavailable(f"Something other than Sojourn answered, with status {status}", retry_after)
    if body["code"] == "not_found":
        return Unavailable("Sojourn lacks this operation. Check the URL (no /v1), and use Sojourn 0.2.0 or later.")
    if status >= 500 or status in (401, 403, 429):  # A refused key says nothing about the session either.
        return Unavailable(str(Problem(body)), retry_after)
    return Problem(body)


def _parse_object(text: bytes) -> Json | None:
    try:
        body = json.loads(text.decode())
    except ValueError:
        return None
    return body if isinstance(body, dict) else None
