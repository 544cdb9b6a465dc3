"""What is particular to Flask and Flask-Login. The suite in e2e/adapters covers what all adapters do."""

import copy
import secrets
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import flask_login
import pytest
from flask import Flask, flash, get_flashed_messages, session
from flask.json.tag import TagBytes
from flask_login import UserMixin, confirm_login, current_user, login_fresh, login_user, logout_user
from markupsafe import Markup

import sojourn_flask as sojourn
from sojourn_flask.client.dev import dev_server
from sojourn_flask.client.transport import Transport

pytestmark = pytest.mark.usefixtures("sojourn_flask")
DAY = 86400


def refuse(*_):
    raise ConnectionRefusedError


@dataclass
class User(UserMixin):
    id: str


class Site:
    """An application and one browser. A request runs the function that the test gives it."""

    def __init__(self, with_login=True, **config):
        self.app = Flask(__name__)
        self.app.config.update(SECRET_KEY="secret", SOJOURN_URL="http://127.0.0.1:1", SOJOURN_API_KEY="replaced")
        self.app.config.update(config)
        self.app.add_url_rule("/<path>", view_func=self._serve)
        if with_login:
            flask_login.LoginManager(self.app).user_loader(User)
        sojourn.Sojourn(self.app)
        self.client = self.app.test_client()

    def _serve(self, path):
        self.result = self._work()
        return "done"

    def run(self, work, path="/run", **kwargs):
        self._work, self.result = work, "not run"
        return self.client.get(path, **kwargs)

    def ask(self, work, **kwargs):
        assert self.run(work, **kwargs).status_code == 200
        return self.result

    def user(self, **kwargs):
        return self.ask(lambda: current_user.get_id(), **kwargs)

    def log_in(self, user, **kwargs):
        return self.run(lambda: login_user(User(user), **kwargs))

    def cookie(self, name="session"):
        return self.client.get_cookie(name)

    def return_with(self, remember):
        """Come back after a restart of the browser."""
        self.client = self.app.test_client()
        self.client.set_cookie("remember_token", remember)
        return self.user()


@pytest.fixture
def user():
    return secrets.token_hex()


@pytest.fixture
def call(sojourn_flask, user):
    return lambda method, path, body=None: sojourn_flask.call(method, f"/v1/users/{user}/{path}", body)


@pytest.fixture
def sessions(call):
    return lambda: call("GET", "sessions")["sessions"]


def test_tagged_values_keep_their_types():
    values = {
        "tuple": (1, (2,)),
        "bytes": b"\xff",
        "markup": Markup("<b>"),
        "uuid": uuid.uuid4(),
        "time": datetime(2030, 1, 2, tzinfo=UTC),
        "like a tag": {" t": [1]},
        "none": None,
    }
    site = Site()
    site.run(lambda: session.update(values))
    read = site.ask(lambda: dict(session))
    assert (read, type(read["markup"])) == (values, Markup)


@pytest.mark.parametrize("to_python", [lambda *_: 1 / 0, lambda *_: object()])
def test_a_value_that_no_longer_works_empties_the_session_and_keeps_nobody_from_logging_in(
    user, monkeypatch, to_python
):
    written, logged_in = Site(), Site()
    for site in (written, logged_in):
        site.run(lambda: (login_user(User(user)), session.update(restriction=b"bytes", language="fi")))
    monkeypatch.setattr(TagBytes, "to_python", to_python)
    assert written.ask(lambda: dict(session)) == {}
    written.run(lambda: session.update(a=1))
    assert (written.user(), written.ask(lambda: session["a"])) == (None, 1)
    logged_in.log_in(user)
    assert (logged_in.user(), logged_in.ask(lambda: session.get("language"))) == (user, None)


def test_a_deep_copy_has_the_values():
    site = Site()
    site.run(lambda: session.update(cart=[1]))
    site.run(lambda: copy.deepcopy(session)["cart"].append(2))
    assert site.ask(lambda: copy.deepcopy(session)) == {"cart": [1]}


@pytest.mark.parametrize("failure", ["value", "outage", "outage in the view"])
def test_a_login_is_withdrawn_if_the_rest_of_its_request_is_not_saved(user, sessions, monkeypatch, failure):
    def log_in():
        login_user(User(user), remember=True)
        session["needs_otp"] = object() if failure == "value" else True
        if failure != "value":
            outage.setattr(Transport, "send", refuse)
        if failure == "outage in the view":
            sojourn.change_id()

    site = Site()
    with monkeypatch.context() as outage:
        answer = site.run(log_in)
    assert (answer.status_code, answer.headers.getlist("Set-Cookie")) == (500 if failure == "value" else 503, [])
    assert failure != "value" or sessions() == []


def test_a_request_that_overlaps_a_logout_leaves_the_browser_logged_out(user, sessions):
    site = Site()
    site.log_in(user, remember=True)
    before = {name: site.cookie(name).value for name in ("session", "remember_token")}
    site.run(logout_user)
    for name, value in before.items():
        site.client.set_cookie(name, value)
    site.user()
    site.client.delete_cookie("remember_token")  # The logout's answer arrives.
    assert (site.user(), site.user(), sessions()) == (None, None, [])


@pytest.mark.parametrize("reason", ["login", "confirmation", "expiry", "path", "strict"])
def test_a_remembered_login_stays_where_its_cookie_is_missing_for_another_reason(user, monkeypatch, reason):
    site, now = Site(), time.time()
    site.log_in(user, remember=True, duration=timedelta(days=2))
    site.client.set_cookie("session", "expired")
    assert [site.user(), site.user()] == [user, user]
    {
        "login": lambda: site.log_in(user),
        "confirmation": lambda: site.run(confirm_login),
        "expiry": lambda: monkeypatch.setattr(time, "time", lambda: now + 3 * DAY),
        "path": lambda: site.app.config.update(REMEMBER_COOKIE_PATH="/account"),
        "strict": lambda: site.app.config.update(REMEMBER_COOKIE_SAMESITE="Strict"),
    }[reason]()
    site.client.delete_cookie("remember_token")
    assert site.user(headers={"Sec-Fetch-Site": "cross-site"}) == user


def test_a_logout_after_flask_logins_own_hook_blocks_the_remember_cookie(user):
    site, hooks = Site(), []
    site.app.after_request_funcs[None].insert(0, lambda response: (hooks and hooks.pop()(), response)[1])
    site.log_in(user, remember=True)
    hooks.append(logout_user)
    assert [site.user(), site.user(), site.cookie("remember_token")] == [user, None, None]


def test_flashes_and_other_values_outlast_a_logout(user, sessions):
    site = Site()
    site.run(lambda: (flash("Hello"), login_user(User(user)), session.update(language="fi")))
    site.run(lambda: (flash("Bye", "info"), logout_user()))
    assert (sessions(), site.user(), site.ask(lambda: session["language"])) == ([], None, "fi")
    assert site.ask(lambda: get_flashed_messages(with_categories=True)) == [("message", "Hello"), ("info", "Bye")]
    assert site.ask(get_flashed_messages) == []


def test_a_permanent_session_has_the_applications_lifetime_and_slides(user, sessions):
    site = Site(PERMANENT_SESSION_LIFETIME=timedelta(days=90), SOJOURN_PASSIVE_PATHS=["/poll"])
    site.log_in(user)
    assert (site.cookie().expires, sessions()[0]["idleTimeoutSeconds"]) == (None, 90 * DAY)
    site.run(lambda: setattr(session, "permanent", True))
    assert site.cookie().expires.timestamp() == pytest.approx(time.time() + 90 * DAY, abs=600)
    before = sessions()[0]["expiresAt"]
    assert "Set-Cookie" not in site.run(lambda: session.update(a=1), "/poll").headers
    assert sessions()[0]["expiresAt"] == before
    assert "Set-Cookie" in site.run(lambda: None).headers
    assert sessions()[0]["expiresAt"] > before
    site.run(lambda: setattr(session, "permanent", False))
    assert site.cookie().expires is None


def test_remember_me_makes_a_login_that_is_listed_and_not_fresh(user, sessions):
    site = Site()
    site.log_in(user, remember=True)
    assert site.ask(login_fresh)
    assert site.return_with(site.cookie("remember_token").value) == user
    assert (site.ask(login_fresh), site.ask(flask_login.login_remembered), len(sessions())) == (False, True, 2)

    before = site.cookie().value
    site.run(confirm_login)
    assert site.ask(login_fresh)
    assert site.cookie().value != before
    site.run(logout_user)
    assert (site.cookie("remember_token"), site.user()) == (None, None)


@pytest.mark.parametrize("refresh", [False, True])
@pytest.mark.parametrize("ending", ["revoke-all", "lock", "lock and unlock"])
def test_remember_me_is_refused_after_a_revocation_until_a_new_login(user, call, sessions, ending, refresh):
    def revoke_during_a_request():
        current_user.get_id()
        call("DELETE", "sessions") if ending == "revoke-all" else call("PUT", "lock", {})

    site, loaded = Site(REMEMBER_COOKIE_REFRESH_EACH_REQUEST=refresh), []
    site.log_in(user, remember=True)
    with site.app.app_context():
        flask_logins_own = flask_login.encode_cookie(user)
    assert site.return_with(flask_logins_own) == user
    site.log_in(user, remember=True)
    site.run(revoke_during_a_request)
    old = site.cookie("remember_token").value
    if ending == "lock and unlock":
        call("DELETE", "lock")
    with flask_login.user_loaded_from_cookie.connected_to(lambda *_, user: loaded.append(user)):
        assert [site.user(), site.return_with(old), site.return_with(flask_logins_own)] == [None] * 3
    assert (loaded, sessions(), site.cookie("remember_token")) == ([], [], None)

    if ending == "lock":
        call("DELETE", "lock")
    site.log_in(user, remember=True)
    assert site.return_with(site.cookie("remember_token").value) == user
    assert site.return_with(old) is None


@pytest.mark.parametrize("refresh", [False, True])
def test_logging_out_others_keeps_only_the_caller_remembered(user, call, refresh):
    site, lost = Site(REMEMBER_COOKIE_REFRESH_EACH_REQUEST=refresh), Site()
    lost.log_in(user, remember=True)
    site.log_in(user, remember=True, duration=timedelta(days=2))
    old = site.cookie("remember_token").value
    assert (site.ask(sojourn.log_out_others), site.user(), lost.user()) == (1, user, None)
    new = site.cookie("remember_token")
    assert new.expires.timestamp() == pytest.approx(time.time() + 2 * DAY, abs=600)
    assert [site.return_with(old), site.return_with(new.value)] == [None, user]
    call("DELETE", "sessions")
    assert site.return_with(new.value) is None


@pytest.mark.parametrize("cookie", ["none", "another user's", "revoked meanwhile"])
def test_logging_out_others_remembers_nobody_anew(user, call, cookie):
    def log_out_others():
        if cookie == "revoked meanwhile":
            call("DELETE", "sessions")
        sojourn.log_out_others()

    site = Site()
    if cookie == "another user's":
        site.log_in("first-" + user, remember=True)
    site.log_in(user, remember=cookie == "revoked meanwhile")
    answer = site.run(log_out_others)
    assert (answer.status_code, answer.headers.getlist("Set-Cookie")) == (200, [])


def test_a_passive_request_does_not_log_in_by_remember_me(user, call, sessions):
    site = Site(SOJOURN_PASSIVE_PATHS=["/poll"])
    site.log_in(user, remember=True)
    assert site.user(path="/poll") == user
    call("DELETE", f"sessions/{sessions()[0]['id']}")
    assert (site.user(path="/poll"), sessions()) == (None, [])
    assert (site.user(), site.user(path="/poll")) == (user, user)


def test_a_remember_cookie_that_is_expired_or_altered_logs_nobody_in(user, monkeypatch):
    site = Site()
    site.log_in(user, remember=True, duration=timedelta(days=2))
    cookie, now = site.cookie("remember_token").value, time.time()
    assert [site.return_with(cookie[1:]), site.return_with("x"), site.return_with(cookie)] == [None, None, user]
    monkeypatch.setattr(time, "time", lambda: now + 3 * DAY)
    assert site.return_with(cookie) is None


def test_a_late_request_does_not_log_in_by_remember_me(user):
    site = Site()
    site.log_in(user, remember=True)
    old = site.cookie().value
    site.run(lambda: sojourn.record_second_factor("otp"))
    site.client.set_cookie("session", old)
    assert "Set-Cookie" not in site.run(lambda: current_user.get_id()).headers


def test_a_refused_login_keeps_the_earlier_user_and_sets_no_cookie(user, call):
    def log_in():
        with pytest.raises(sojourn.LoginRefused):
            login_user(User(user), remember=True)
        return current_user.get_id()

    call("PUT", "lock", {})
    site = Site()
    site.log_in("first-" + user)
    assert (site.ask(log_in), site.user(), site.cookie("remember_token")) == ("first-" + user, "first-" + user, None)
    assert site.run(lambda: (logout_user(), login_user(User(user)))).status_code == 403
    assert site.user() is None


@pytest.mark.parametrize("protection", ["basic", "strong"])
def test_session_protection(user, sessions, protection):
    site = Site(SESSION_PROTECTION=protection)
    site.log_in(user)
    seen = site.user(headers={"User-Agent": "Another"})
    assert (seen, len(sessions())) == ((user, 1) if protection == "basic" else (None, 0))
    assert not site.ask(login_fresh)


def test_strong_protection_accepts_a_shared_login(sojourn_flask, user):
    site = Site(SESSION_PROTECTION="strong", SOJOURN_SHARED_LOGIN=True)
    site.client.set_cookie("session", sojourn_flask.call("POST", "/v1/sessions", {"userId": user})["token"])
    assert [site.user(), site.user(), site.ask(login_fresh)] == [user, user, False]


def test_flask_logins_test_client_logs_in(user, sessions):
    site = Site()
    site.app.test_client_class = flask_login.FlaskLoginClient
    site.client = site.app.test_client(user=User(user))
    assert (site.user(), len(sessions())) == (user, 1)


def test_a_login_without_flask_login(user, call, sessions):
    def log_in():
        session.clear()
        session["user_id"] = user

    site = Site(with_login=False, SOJOURN_USER_KEY="user_id")
    site.app.register_error_handler(403, lambda error: ("our page", 403))
    site.run(lambda: session.update(cart=1))
    site.run(log_in)
    assert (site.ask(lambda: dict(session)), len(sessions())) == ({"user_id": user}, 1)
    call("PUT", "lock", {})
    answer = site.run(log_in)
    assert (answer.status_code, answer.text, site.ask(lambda: dict(session))) == (403, "our page", {})


def test_devices(user, sessions):
    phone, laptop = Site(), Site()
    phone.log_in(user)
    laptop.log_in(user, remember=True)
    other = next(device for device in laptop.ask(sojourn.list_devices) if not device.current)
    assert [laptop.ask(lambda: sojourn.log_out_device(other.id)) for _ in range(2)] == [True, False]
    assert phone.user() is None
    with laptop.app.app_context():
        assert sojourn.log_out_user(user) == 1
    assert (laptop.user(), sessions()) == (None, [])


def test_an_outage_runs_no_view_and_stops_no_start(user, monkeypatch):
    site = Site()
    site.app.register_error_handler(503, lambda error: (f"our page for {current_user.get_id()}", 503))
    site.log_in(user, remember=True)
    monkeypatch.setattr(Transport, "send", refuse)
    answer = site.run(lambda: "ran")
    assert (answer.status_code, answer.text, site.result) == (503, "our page for None", "not run")
    assert "Set-Cookie" not in answer.headers
    assert Site().user() is None


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"with_login": False}, "SOJOURN_USER_KEY"),
        ({"SOJOURN_USER_KEY": "user_id"}, "Remove SOJOURN_USER_KEY"),
        ({"SOJOURN_USER_KEY": None}, "Remove SOJOURN_USER_KEY"),
        ({"PERMANENT_SESSION_LIFETIME": None}, "PERMANENT_SESSION_LIFETIME must be"),
        ({"SOJOURN_URL": None}, "SOJOURN_URL must be"),
        ({"SOJOURN_APIKEY": "dev"}, "SOJOURN_APIKEY is unknown"),
        ({"SOJOURN_POLICY": "mistyped"}, "mistyped"),
    ],
)
def test_a_bad_setting_stops_the_start(config, message):
    with pytest.raises(Exception, match=message):
        Site(**config)


def test_flask_login_set_up_too_late_serves_nothing():
    site = Site(with_login=False, SOJOURN_USER_KEY="user_id", TESTING=True)
    flask_login.LoginManager(site.app)
    with pytest.raises(RuntimeError, match="after Flask-Login"):
        site.run(lambda: None)


def test_a_missing_binary_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("SOJOURN_BINARY", str(tmp_path / "missing"))
    with pytest.raises(sojourn.SojournError, match="SOJOURN_BINARY names"), dev_server():
        pass


def test_the_start_reports_a_cut_lifetime(sojourn_flask, caplog):
    sojourn_flask.call("PUT", "/v1/policies/short", {"idleTimeoutSeconds": 600})
    warning = Site(SOJOURN_POLICY="short").ask(sojourn.check)
    assert warning.startswith("PERMANENT_SESSION_LIFETIME: ") and "short" in warning and "harmless" in warning
    assert caplog.messages == [warning]
