"""Closes ASGI WebSockets whose sessions have ended."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from .api import Api, SojournError, logger
from .batch import MAX_ITEMS

POLL_SECONDS = 2
CLOSE = {"code": 1008, "reason": "The session has ended."}

Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]


class WatchedSocket:
    """Passes a socket's messages on until its session ends, and none afterwards."""

    def __init__(self, application_id: Callable[[], str | None], receive: Receive, send: Send, passive: bool) -> None:
        self.application_id = application_id
        self.renamed: dict[str | None, str | None] = {}  # from the application's id to the one that Sojourn has now
        self.active = False  # whether the browser has sent a message since the last poll
        self.ended = asyncio.Event()
        self._receive, self._send, self._passive = receive, send, passive

    def session_id(self) -> str | None:
        application_id = self.application_id()
        return self.renamed.get(application_id, application_id)

    async def receive(self) -> Any:
        message = None if self.ended.is_set() else await self._receive()
        if message and message["type"] == "websocket.receive" and not self._passive:
            self.active = True
        return {"type": "websocket.disconnect"} | CLOSE if self.ended.is_set() else message

    async def send(self, message: Any) -> None:
        if not self.ended.is_set():
            await self._send(message)
        elif message["type"] != "websocket.close":
            raise ConnectionError(CLOSE["reason"])  # ASGI reports a closed connection as an OSError.

    async def close_when_ended(self) -> None:
        await self.ended.wait()
        with suppress(OSError, RuntimeError):  # The browser or the application has closed it already.
            try:
                await self._send({"type": "websocket.close"} | CLOSE)
            except Exception:  # Daphne allows only 1000 and the codes from 3000, which means "unauthorized".
                await self._send({"type": "websocket.close"} | CLOSE | {"code": 3000})


class SocketWatcher:
    """Polls Sojourn for the sessions of all open sockets. The sockets stay open during an outage."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._polls: dict[asyncio.AbstractEventLoop, tuple[asyncio.Task[None], set[WatchedSocket]]] = {}

    async def serve(
        self,
        session_id: Callable[[], str | None],
        app: Callable[..., Awaitable[Any]],
        scope: Any,
        receive: Receive,
        send: Send,
        *,
        passive: bool = False,
    ) -> None:
        """Run an ASGI application on a socket, and close the socket with code 1008 if its session ends.

        Each poll asks session_id, since a socket may log in or out. Unless passive, a message counts as activity.
        """
        loop = asyncio.get_running_loop()
        socket = WatchedSocket(session_id, receive, send, passive)
        if loop not in self._polls:
            sockets: set[WatchedSocket] = set()
            self._polls[loop] = loop.create_task(self._poll(sockets)), sockets
        poll, sockets = self._polls[loop]
        sockets.add(socket)
        closer = loop.create_task(socket.close_when_ended())
        try:
            await app(scope, socket.receive, socket.send)
        finally:
            sockets.remove(socket)
            if not sockets:
                poll.cancel()
                del self._polls[loop]
            if socket.ended.is_set():
                await closer
            closer.cancel()

    async def _poll(self, sockets: set[WatchedSocket]) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            by_id: dict[str, list[WatchedSocket]] = {}
            for socket in sockets:
                if session_id := socket.session_id():
                    by_id.setdefault(session_id, []).append(socket)
            ids = list(by_id)
            try:
                for start in range(0, len(ids), MAX_ITEMS):
                    await self._check({id_: by_id[id_] for id_ in ids[start : start + MAX_ITEMS]})
            except SojournError as error:
                logger.warning("The sessions of open WebSockets could not be checked: %s", error)

    async def _check(self, by_id: dict[str, list[WatchedSocket]]) -> None:
        items = [{"sessionId": id_, "touch": any(s.active for s in sockets)} for id_, sockets in by_id.items()]
        results = await asyncio.to_thread(self._api.call_list, "/v1/browser/watch", items)
        for (asked, sockets), result in zip(by_id.items(), results, strict=True):
            for socket in sockets:
                if "error" in result or socket.session_id() != asked:
                    continue
                socket.renamed = {socket.application_id(): result.get("sessionId") or asked}
                socket.active = False
                if not result.get("live"):
                    socket.ended.set()
