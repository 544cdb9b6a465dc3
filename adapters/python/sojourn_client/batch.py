"""Combines the concurrent calls of several threads into one list, which saves CPU in both Python and Sojourn."""

import threading
import time
from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

# Sojourn takes a list of at most 64 items in 128 KiB.
MAX_ITEMS = 64
MAX_ITEM_BYTES = 2000
# A batch collects items while the previous one is in flight, but a slow call delays it by no more than this.
MAX_WAIT_SECONDS = 0.02


class Batch:
    """The items of one list. The thread that adds the first item is the leader, and sends the list."""

    def __init__(self) -> None:
        self.items: list[bytes] = []
        self.results: list[Json] = []  # stays empty if the call fails
        self.finished = threading.Event()


class Batcher:
    """Batches the items of one operation. send_list returns a result for each item, or none if the call fails."""

    def __init__(self, send_list: Callable[[list[bytes], float], list[Json]]) -> None:
        self._send_list = send_list
        self._in_flight = threading.Lock()
        self._lock = threading.Lock()  # guards _open_batch and its items
        self._open_batch: Batch | None = None

    def send(self, item: bytes, deadline: float, send_alone: Callable[[], Json]) -> Json:
        """Return an item's result. An item that fails in a list is sent again alone, to get an error of its own."""
        if len(item) > MAX_ITEM_BYTES:
            return send_alone()
        if self._open_batch is None and self._in_flight.acquire(blocking=False):  # No other thread is calling.
            try:
                return send_alone()
            finally:
                self._in_flight.release()
        batch, index = self._join(item)
        if index == 0:
            self._lead(batch, deadline)
        if not batch.finished.wait(deadline - time.monotonic()):
            self._close(batch)  # A signal may have interrupted the leader before it began.
        result = batch.results[index] if batch.results else None
        return send_alone() if result is None or "error" in result else result

    def _join(self, item: bytes) -> tuple[Batch, int]:
        with self._lock:
            if self._open_batch is None or len(self._open_batch.items) == MAX_ITEMS:
                self._open_batch = Batch()
            self._open_batch.items.append(item)
            return self._open_batch, len(self._open_batch.items) - 1

    def _lead(self, batch: Batch, deadline: float) -> None:
        has_lock = False
        try:
            try:
                has_lock = self._in_flight.acquire(timeout=MAX_WAIT_SECONDS)
            finally:  # gevent may kill a greenlet while it waits.
                self._close(batch)
            batch.results = self._send_list(batch.items, deadline)
        finally:
            if has_lock:
                self._in_flight.release()
            batch.finished.set()

    def _close(self, batch: Batch) -> None:
        """No item may join a list that has been sent, because the answer could predate a logout."""
        with self._lock:
            if self._open_batch is batch:
                self._open_batch = None
