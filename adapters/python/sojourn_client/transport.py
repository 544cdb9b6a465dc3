"""A pool of HTTP keep-alive connections, which all threads share.

The parser is httptools. In a server with one thread, a Django page takes 20% more CPU with http.client, and 30% more
with urllib3. pycurl is nearly as cheap as this pool, but gevent cannot switch to another request while it waits.
"""

import os
import socket
import time
import weakref
from collections import deque
from contextlib import suppress

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from .options import Options

# A firewall may silently drop an idle connection, and a call on that connection would then time out.
MAX_IDLE_SECONDS = 30


class Answer:
    """One response. The parser fills it in through the on_ methods."""

    status = retry_after = 0
    body = b""
    complete = closes = False

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"retry-after" and value.isdigit():
            self.retry_after = int(value)
        elif name == b"connection":
            self.closes = b"close" in value.lower()

    def on_body(self, part: bytes) -> None:
        self.body += part

    def on_message_complete(self) -> None:
        self.complete = True


class Transport:
    """Sends requests to the configured URL. It follows no redirect and uses no proxy."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._idle: deque[tuple[socket.socket, float]] = deque()
        self._pid = os.getpid()
        weakref.finalize(self, _close_all, self._idle)

    def send(self, method: str, path: str, body: bytes, deadline: float) -> Answer:
        """Return the answer, or raise OSError by the deadline. The request must be safe to repeat."""
        url = self._options.url
        head = (
            f"{method} {url.path}{path} HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: {len(body)}\r\n"
            f"Authorization: Bearer {self._options.api_key()}\r\nContent-Type: application/json\r\n\r\n"
        )
        request = head.encode("ascii") + body
        if connection := self._take_idle():
            try:
                return self._exchange(connection, request, deadline)
            except TimeoutError:
                raise
            except OSError:
                # The server has closed this idle connection, and probably the others too.
                _close_all(self._idle)
        return self._exchange(self._connect(deadline), request, deadline)

    def _take_idle(self) -> socket.socket | None:
        if self._pid != os.getpid():
            # After a fork, parent and child would read each other's answers.
            _close_all(self._idle)
            self._pid = os.getpid()
        with suppress(IndexError):
            while True:
                connection, since = self._idle.popleft()
                if time.monotonic() - since < MAX_IDLE_SECONDS:
                    return connection
                connection.close()
        return None

    def _connect(self, deadline: float) -> socket.socket:
        url, tls = self._options.url, self._options.tls()
        port = url.port or (443 if tls else 80)
        connection = socket.create_connection((url.hostname, port), _seconds_left(deadline))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not tls:
            return connection
        with connection:  # The TLS socket takes the descriptor over.
            connection.settimeout(_seconds_left(deadline))
            return tls.wrap_socket(connection, server_hostname=url.hostname)

    def _exchange(self, connection: socket.socket, request: bytes, deadline: float) -> Answer:
        answer = Answer()
        parser = HttpResponseParser(answer)
        try:
            connection.settimeout(_seconds_left(deadline))
            connection.sendall(request)
            while not answer.complete:
                connection.settimeout(_seconds_left(deadline))
                if not (data := connection.recv(65536)):
                    raise ConnectionError("the connection closed before the answer was complete")
                parser.feed_data(data)
        except BaseException as error:
            connection.close()
            if isinstance(error, HttpParserError | HttpParserUpgrade):
                raise ConnectionError("the answer is not HTTP") from None
            raise
        if answer.closes:
            connection.close()
        else:
            self._idle.append((connection, time.monotonic()))
        answer.status = parser.get_status_code()
        return answer


def _seconds_left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds


def _close_all(idle: deque[tuple[socket.socket, float]]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop()[0].close()
