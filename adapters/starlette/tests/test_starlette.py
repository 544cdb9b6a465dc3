"""What is particular to Starlette. The suite in e2e/adapters covers what all adapters do."""

import asyncio
import base64
import json
import math
import secrets
import threading
from contextlib import ExitStack

import httpx
import pytest
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.sessions import SessionMiddleware as Stock
from starlette.responses import Response
from starlette.routing import Mount, Route, WebSocketRoute
from starlette.testclient import TestClient, WebSocketDenialResponse
from starlette.websockets import WebSocketDisconnect

import sojourn_starlette as sojourn
from sojourn_starlette import stock
from sojourn_starlette.client import sockets
from sojourn_starlette.client.transport import Transport

pytestmark = pytest.mark.usefixtures("sojourn_starlette")
DAY = 86400


class Site:
    """An application and one browser. A request runs the function that the test gives it."""

    def __init__(self, **settings):
        settings = {"url": "http://127.0.0.1:1", "api_key": "replaced by the fixture", "user_key": "user"} | settings
        routes = [Route("/{path}", self._serve), WebSocketRoute("/socket", self._echo)]
        self.app = Starlette(routes=routes, middleware=[Middleware(sojourn.SessionMiddleware, **settings)])
        self.client = TestClient(self.app, raise_server_exceptions=False)

    async def _serve(self, request):
        self.result = self._work(request)
        if asyncio.iscoroutine(self.result):
            self.result = await self.result
        return Response()

    async def _echo(self, websocket):
        await websocket.accept()
        async for _ in websocket.iter_text():
            await websocket.send_json(websocket.session.get("user"))

    def run(self, work, path="/run"):
        self._work = work
        return self.client.get(path)

    def store(self, **values):
        return self.run(lambda request: request.session.update(values))

    def values(self):
        assert self.run(lambda request: dict(request.session)).status_code == 200
        return self.result


@pytest.fixture
def user():
    return secrets.token_hex()


@pytest.fixture
def sessions(sojourn_starlette, user):
    return lambda: sojourn_starlette.call("GET", f"/v1/users/{user}/sessions")["sessions"]


@pytest.fixture
def revoke(sojourn_starlette, user):
    return lambda: sojourn_starlette.call("DELETE", f"/v1/users/{user}/sessions")


@pytest.fixture
def polls(monkeypatch):
    """Make the watcher quick. The value waits until a poll that began later has been acted on."""
    began, send = threading.Semaphore(0), Transport.send

    def count(self, method, path, *rest):
        if path.endswith("/watch"):
            began.release()
        return send(self, method, path, *rest)

    def wait():
        while began.acquire(blocking=False):
            pass
        assert began.acquire(timeout=60) and began.acquire(timeout=60)

    monkeypatch.setattr(sockets, "POLL_SECONDS", 0.02)
    monkeypatch.setattr(Transport, "send", count)
    return wait


def refuse(*_):
    raise ConnectionRefusedError


def test_values_that_are_not_plain_json_come_back():
    deep = []
    for _ in range(50):
        deep = [deep]
    values = {"none": None, "inf": math.inf, "half": "\ud800", "deep": deep, "like": {"$json": "1"}, "big": 2**70}
    site = Site()
    site.store(**values)
    assert site.values() == values


def test_the_cookie_has_starlettes_attributes_and_the_lifetime(user, sessions):
    site = Site(session_cookie="sid", max_age=90 * DAY, same_site="strict", https_only=True, partitioned=True)
    value, attributes = site.store(user=user).headers["set-cookie"].split("; ", 1)
    assert value.startswith("sid=sjn_")
    assert attributes == f"Max-Age={90 * DAY}; path=/; httponly; samesite=strict; secure; partitioned"
    assert sessions()[0]["idleTimeoutSeconds"] == 90 * DAY
    assert "Max-Age" not in Site(max_age=None).store(a=1).headers["set-cookie"]


def test_only_an_active_write_restarts_the_lifetime(user, sessions):
    site = Site(passive_paths=["/poll*"])
    site.store(user=user)
    first = sessions()[0]["expiresAt"]
    site.values()
    assert "set-cookie" not in site.run(lambda request: request.session.update(a=1), "/polling").headers
    assert (sessions()[0]["expiresAt"], site.values()["a"]) == (first, 1)
    assert f"Max-Age={14 * DAY}" in site.store(a=2).headers["set-cookie"]
    assert sessions()[0]["expiresAt"] > first


@pytest.mark.parametrize("log_out", [lambda s: s.pop("user"), lambda s: s.update(user=None)])
def test_removing_the_user_ends_the_session_and_keeps_the_other_values(user, sessions, log_out):
    site = Site()
    site.store(user=user, language="fi")
    site.run(lambda request: log_out(request.session))
    assert (sessions(), site.values().get("user"), site.values()["language"]) == ([], None, "fi")


def test_storing_the_same_user_again_undoes_no_revocation(user, sessions, revoke):
    site = Site(user_id=lambda found: found["sub"])
    site.store(user={"sub": user, "name": "Ann"})
    site.run(lambda request: (revoke(), request.session.update(user={"sub": user, "name": "Anne"})))
    assert (sessions(), site.values()) == ([], {})


def test_another_user_gets_only_what_the_login_stores(user):
    site = Site()
    site.store(user="first-" + user, role="staff", draft="private")
    site.store(user=user, role="staff")
    assert site.values() == {"user": user, "role": "staff"}


def test_a_users_id_is_never_guessed():
    site = Site()
    site.client = TestClient(site.app)
    with pytest.raises(TypeError, match="user_id"):
        site.store(user={"id": 7})


def test_a_refused_login_can_be_caught(sojourn_starlette, user):
    async def log_in(request):
        request.session.update(user=user, cart=1)
        with pytest.raises(sojourn.LoginRefused) as refusal:
            await sojourn.save(request)
        return refusal.value.reason

    sojourn_starlette.call("PUT", f"/v1/users/{user}/lock", {})
    site = Site()
    site.run(log_in)
    assert (site.result, site.values()) == ("user_locked", {"cart": 1})


def test_a_crash_after_a_change_of_id_leaves_the_user_logged_in(user):
    async def crash(request):
        await sojourn.change_id(request)
        raise RuntimeError

    site = Site()
    site.store(user=user)
    assert site.run(crash).status_code == 500
    assert site.values() == {"user": user}


@pytest.mark.parametrize("fail", [lambda session: session.update(needs_otp=object()), lambda session: 1 / 0])
def test_a_login_is_withdrawn_if_the_rest_of_its_request_is_not_saved(user, sessions, fail):
    async def log_in(request):
        request.session["user"] = user
        await sojourn.save(request)
        fail(request.session)

    answer = Site().run(log_in)
    assert (answer.status_code, answer.headers.get("set-cookie"), sessions()) == (500, None, [])


def test_a_shared_login_is_looked_up_exactly(sojourn_starlette):
    async def find_user(user_id):
        return int(user_id)

    site = Site(shared_login=True, find_user=find_user)
    for user_id, values in {"7": {"user": 7}, "07": {}}.items():
        site.client.cookies["session"] = sojourn_starlette.call("POST", "/v1/sessions", {"userId": user_id})["token"]
        assert site.values() == values


def test_a_socket_follows_a_change_of_id_and_closes_with_its_session(user, revoke, polls):
    site = Site()
    site.store(user=user)
    with site.client.websocket_connect("/socket") as socket:
        site.run(sojourn.change_id)
        polls()
        socket.send_text("who?")
        assert socket.receive_json() == user
        revoke()
        with pytest.raises(WebSocketDisconnect) as closed:
            socket.receive_json()
        assert closed.value.code == 1008


def test_more_sockets_than_one_call_holds_all_close(user, revoke, polls):
    site = Site()
    with site.client, ExitStack() as stack:
        opened = []
        for _ in range(sockets.MAX_ITEMS + 1):
            site.client.cookies.clear()
            site.store(user=user)
            opened.append(stack.enter_context(site.client.websocket_connect("/socket")))
        revoke()
        assert {socket.receive()["code"] for socket in opened} == {1008}


def test_an_outage_refuses_new_sockets_and_closes_none(user, monkeypatch):
    failed = threading.Semaphore(0)
    monkeypatch.setattr(sockets, "POLL_SECONDS", 0.02)
    site = Site()
    site.store(user=user)
    with site.client.websocket_connect("/socket") as socket:
        monkeypatch.setattr(Transport, "send", lambda *_: (failed.release(), refuse()))
        assert failed.acquire(timeout=60) and failed.acquire(timeout=60)
        socket.send_text("who?")
        assert socket.receive_json() == user
        with pytest.raises(WebSocketDenialResponse) as denial, site.client.websocket_connect("/socket"):
            pass
        assert denial.value.status_code == 503


def test_no_call_runs_on_the_event_loop(user, monkeypatch):
    threads, send = [], Transport.send
    monkeypatch.setattr(Transport, "send", lambda *args: (threads.append(threading.current_thread()), send(*args))[1])
    site = Site()

    async def visit():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(site.app), base_url="http://testserver") as client:
            for site._work in (lambda r: r.session.update(user=user), sojourn.check, sojourn.log_out_everywhere):
                (await client.get("/run")).raise_for_status()

    asyncio.run(visit())
    assert len(threads) == 7
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"user_key": ""}, "user_key must be"),
        ({"url": "localhost"}, "url must be"),
        ({"user": "id"}, "user is unknown"),
        ({"passive_paths": "/poll"}, "passive_paths must be a list"),
        ({"shared_login": True}, "find_user must be set"),
        ({"policy": "mistyped"}, "mistyped"),
    ],
)
def test_a_bad_setting_stops_the_start(settings, message):
    with pytest.raises(Exception, match=message), Site(**settings).client:
        pass


def test_the_start_reports_a_cut_lifetime_and_an_idle_setting(sojourn_starlette, caplog):
    sojourn_starlette.call("PUT", "/v1/policies/short", {"idleTimeoutSeconds": 600})
    site = Site(policy="short", secret_key="old")
    with site.client:
        site.run(sojourn.check)
    assert site.result.startswith("max_age: ") and "short" in site.result
    assert [message == site.result or "secret_key" in message for message in caplog.messages] == [True, True]


def site_with_stock(place, **settings):
    """Add Starlette's middleware as a library does, with one that counts requests in the session just inside it."""

    async def count(request, call_next):
        request.session["count"] = request.session.get("count", 0) + 1
        return await call_next(request)

    stock.warn_once.cache_clear()
    site, added = Site(), [Middleware(Stock, "key", **settings), Middleware(BaseHTTPMiddleware, count)]
    ours = site.app.user_middleware
    if place == "mounted":
        site.app.router.routes = [Mount("", Starlette(routes=site.app.routes, middleware=added))]
    else:
        site.app.user_middleware = added + ours if place == "outside" else ours + added
    return site


@pytest.mark.parametrize("place", ["inside", "mounted", "outside"])
def test_starlettes_own_middleware_gives_way(user, sessions, revoke, polls, caplog, place):
    site = site_with_stock(place)
    with site.client:
        [cookie] = site.store(user=user).headers.get_list("set-cookie")
        assert cookie.startswith("session=sjn_")
        assert (site.values(), len(sessions())) == ({"user": user, "count": 2}, 1)
        with site.client.websocket_connect("/socket") as socket:
            revoke()
            assert socket.receive()["code"] == 1008
        assert (site.values(), caplog.messages) == ({"count": 1}, [])


@pytest.mark.parametrize("place", ["inside", "mounted", "outside"])
def test_another_cookie_name_is_a_separate_session_and_is_reported_once(user, sessions, caplog, place):
    site = site_with_stock(place, session_cookie="other")
    site.store(user=user)
    assert site.values() == ({"user": user} if place == "outside" else {"user": user, "count": 2})
    assert (len(sessions()), caplog.messages) == (int(place == "outside"), [stock.SEPARATE])
    if place == "outside":
        assert json.loads(base64.b64decode(site.client.cookies["other"].split(".")[0].strip('"'))) == {"count": 2}


@pytest.mark.parametrize(("name", "value"), [("https_only", True), ("same_site", "strict"), ("max_age", 60)])
def test_a_stricter_setting_of_starlettes_middleware_is_not_dropped(name, value):
    site = site_with_stock("mounted", **{name: value})
    site.client = TestClient(site.app)
    with pytest.raises(ValueError, match=f"set its stricter {name}"):
        site.values()


def test_an_outage_does_not_stop_the_start(monkeypatch):
    monkeypatch.setattr(Transport, "send", refuse)
    site = Site()
    with site.client:
        assert site.values() == {}
        assert site.store(a=1).status_code == 503


def test_a_socket_closes_under_a_server_that_refuses_code_1008(user, revoke, polls):
    async def like_daphne(scope, receive, send):
        async def strict_send(message):
            if message.get("code") == 1008:
                raise Exception("invalid close code")
            await send(message)

        await site.app(scope, receive, strict_send)

    site = Site()
    site.client = TestClient(like_daphne)
    site.store(user=user)
    with site.client.websocket_connect("/socket") as socket:
        revoke()
        assert socket.receive()["code"] == 3000
