"""Concurrent calls share a list, and each gets its own result."""

import json
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from django.test import SimpleTestCase

from sojourn_django.client import batch
from sojourn_django.client.api import Problem
from sojourn_django.client.browser import Browser
from sojourn_django.client.transport import Transport
from sojourn_django.config import get_config

from .case import call, configured

READ, COMMIT = "/v1/browser/read", "/v1/browser/commit"


def read(token):
    browser = Browser(get_config().api, [token])
    browser.read()
    return browser.session and browser.session["attributes"]["django:value"]


def save(value, **fields):
    """Return the token of a new session that holds the value."""
    browser = Browser(get_config().api, [])
    browser.commit("save", set={"django:value": value}, **fields)
    return browser.token


class BatchTests(SimpleTestCase):
    def setUp(self):
        self.enterContext(configured(TIMEOUT=60))
        self.enterContext(mock.patch.object(batch, "MAX_WAIT_SECONDS", 60))
        self.pool = self.enterContext(ThreadPoolExecutor(batch.MAX_ITEMS + 2))
        self.release = threading.Event()
        self.addCleanup(self.release.set)
        self.list_sizes = []

    def hold_answer(self, function, *args):
        """Start a call, and hold Sojourn's answer back until self.release is set. Record the sizes of later lists."""
        answered, send = threading.Event(), Transport.send

        def send_and_hold(transport, method, path, body, deadline):
            answer = send(transport, method, path, body, deadline)
            if not answered.is_set():
                answered.set()
                self.release.wait()
            elif path in (READ, COMMIT):
                self.list_sizes.append(len(json.loads(body)["items"]))
            return answer

        self.enterContext(mock.patch.object(Transport, "send", send_and_hold))
        future = self.pool.submit(function, *args)
        self.assertTrue(answered.wait(60))
        return future

    def await_queued(self, path, count):
        batcher, deadline = get_config().api._batcher(path), time.monotonic() + 60
        while len(getattr(batcher._open_batch, "items", [])) != count:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)

    def test_reads_share_lists_of_at_most_64(self):
        tokens = [save(number) for number in range(65)]
        self.hold_answer(read, tokens[0])
        futures = [self.pool.submit(read, token) for token in tokens[:64]]
        self.await_queued(READ, 64)
        futures.append(self.pool.submit(read, tokens[64]))
        self.await_queued(READ, 1)
        self.release.set()
        self.assertEqual([future.result() for future in futures], list(range(65)))
        self.assertCountEqual(self.list_sizes, [64, 1])

    def test_a_read_after_a_logout_gets_no_earlier_answer(self):
        token = save("secret")
        before = self.hold_answer(read, token)
        Browser(get_config().api, [token]).commit("logout")
        after = self.pool.submit(read, token)
        self.await_queued(READ, 1)
        self.release.set()
        self.assertEqual((before.result(), after.result()), ("secret", None))

    def test_a_bad_item_fails_only_its_own_thread(self):
        # Sojourn refuses the first as an item. The second is not JSON, so Sojourn refuses the whole list.
        for bad in ({"policy": "no-such-policy"}, {"lifetimeSeconds": float("nan")}):
            with self.subTest(bad):
                self.release.clear()
                self.hold_answer(save, "held")
                refused = self.pool.submit(save, "bad", **bad)
                self.await_queued(COMMIT, 1)
                saved = self.pool.submit(save, "good")
                self.await_queued(COMMIT, 2)
                self.release.set()
                self.assertRaises(Problem, refused.result)
                self.assertEqual(read(saved.result()), "good")

    def test_a_list_whose_answer_is_lost_takes_effect_once(self):
        def log_in(user):
            return Browser(get_config().api, []).commit("login", userId=user)["session"]["id"]

        def lose_answers_to_lists(transport, method, path, body, deadline):
            answer = send(transport, method, path, body, deadline)
            if body and len(json.loads(body)["items"]) > 1:
                raise ConnectionResetError
            return answer

        self.hold_answer(save, "held")
        send = Transport.send
        self.enterContext(mock.patch.object(Transport, "send", lose_answers_to_lists))
        logins = {user: self.pool.submit(log_in, user) for user in ("batch-ann", "batch-bob")}
        self.await_queued(COMMIT, 2)
        self.release.set()
        for user, login in logins.items():
            session_id = login.result()
            self.assertEqual([s["id"] for s in call("GET", f"/v1/users/{user}/sessions")["sessions"]], [session_id])

    def test_an_applications_own_timeout_stops_only_its_own_thread(self):
        class RequestTimeout(Exception):
            """As gevent's Timeout, or the handler of a signal, raises it in the middle of a call."""

        def interrupt_lists(transport, method, path, body, deadline):
            if len(json.loads(body)["items"]) > 1:
                raise RequestTimeout
            return send(transport, method, path, body, deadline)

        token = save("value")
        self.hold_answer(read, token)
        send = Transport.send
        self.enterContext(mock.patch.object(Transport, "send", interrupt_lists))
        leader = self.pool.submit(read, token)
        self.await_queued(READ, 1)
        follower = self.pool.submit(read, token)
        self.await_queued(READ, 2)
        self.release.set()
        self.assertRaises(RequestTimeout, leader.result)
        self.assertEqual(follower.result(), "value")

    def test_a_list_without_a_leader_fails_by_the_deadline_and_takes_no_more_items(self):
        batcher = batch.Batcher(lambda items, deadline: [{"sent": "in a list"}])
        batcher._join(b"{}")
        self.assertEqual(batcher.send(b"{}", time.monotonic() + 0.01, lambda: {"sent": "alone"}), {"sent": "alone"})
        self.assertIsNone(batcher._open_batch)

    def test_a_slow_call_does_not_block_later_ones(self):
        token = save("value")
        slow = self.hold_answer(read, token)
        with mock.patch.object(batch, "MAX_WAIT_SECONDS", 0.01):
            self.assertEqual(read(token), "value")
        self.assertFalse(slow.done())

    def test_logouts_and_large_items_join_no_list(self):
        token = save("value")
        self.hold_answer(save, "held")
        self.assertEqual(Browser(get_config().api, [token]).commit("logout")["outcome"], "saved")
        self.assertIsNotNone(save("x" * batch.MAX_ITEM_BYTES))
        self.assertEqual(self.list_sizes, [1, 1])

    def test_a_fork_does_not_join_its_parents_list(self):
        token = save("value")
        self.hold_answer(read, token)
        self.pool.submit(read, token)
        self.await_queued(READ, 1)
        if (child := os.fork()) == 0:
            try:
                signal.alarm(60)
                os._exit(0 if read(token) == "value" else 1)
            finally:
                os._exit(2)
        self.assertEqual(os.waitpid(child, 0)[1], 0)
