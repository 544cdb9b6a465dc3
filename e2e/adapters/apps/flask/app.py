"""The routes that the suite in e2e/adapters drives, in Flask with Flask-Login."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from os import environ
from typing import Any
from urllib.request import urlopen

from flask import Flask, abort, redirect, request, session
from flask_login import LoginManager, UserMixin, current_user, login_required, login_user, logout_user

import sojourn_flask as sojourn

IS_STOCK = environ.get("STORE") == "stock"
LIFETIME = environ.get("LIFETIME_SECONDS")


@dataclass
class User(UserMixin):
    id: str


logging.basicConfig()
app = Flask(__name__)
app.config.update(
    SECRET_KEY="for tests only",
    SESSION_COOKIE_NAME=environ.get("COOKIE_NAME", "session"),
    REMEMBER_COOKIE_NAME="remember",
    SOJOURN_TIMEOUT=environ.get("SOJOURN_TIMEOUT_SECONDS"),
    SOJOURN_NAMESPACE=environ.get("NAMESPACE"),
    SOJOURN_SHARED_LOGIN=environ.get("SHARED_LOGIN"),
    SOJOURN_PASSIVE_PATHS=["/passive/*"],
)
for setting in ("SOJOURN_URL", "SOJOURN_API_KEY", "SOJOURN_API_KEY_FILE", "SOJOURN_CA_FILE"):
    app.config[setting] = environ.get(setting)
if LIFETIME:
    app.permanent_session_lifetime = int(LIFETIME)
app.config.from_prefixed_env()
LoginManager(app).user_loader(User)
if not IS_STOCK:
    sojourn.Sojourn(app)


@app.before_request
def hold() -> None:
    if name := request.args.get("hold"):
        bool(current_user.is_authenticated)
        urlopen(f"{environ['HOLD_URL']}/{name}", timeout=60).close()


def route(*paths: str) -> Callable[[Callable[[], Any]], None]:
    """Add a view. One that returns nothing answers 204."""

    def add(view: Callable[[], Any]) -> None:
        def serve() -> Any:
            response = view()
            if LIFETIME and session.modified and session:
                session.permanent = True
            if request.args.get("then") == "crash":
                raise RuntimeError("The test asked for a crash.")
            if request.args.get("then") == "redirect":
                return redirect("/me")
            return ("", 204) if response is None else response

        for path in paths:
            app.add_url_rule(path, path, serve, methods=["GET", "POST"])

    return add


def store() -> None:
    session[request.form["name"]] = json.loads(request.form["value"])


def log_out() -> None:
    """logout_user() alone keeps the other values. _remember is its order to clear the remember-me cookie."""
    logout_user()
    kept = {name: value for name, value in session.items() if name == "_remember"}
    session.clear()
    session.update(kept)


route("/set", "/passive/set")(store)
route("/logout")(log_out)


@route("/plain")
def plain() -> str:
    return "ok"


@route("/private")
@login_required
def private() -> Any:
    return current_user.id, {"Content-Type": "text/plain; charset=utf-8"}


@route("/me", "/passive/me")
def me() -> Any:
    user = current_user.get_id()
    return {"user": user, "attributes": {name: value for name, value in session.items() if name.startswith("my_")}}


@route("/remove")
def remove() -> None:
    session.pop(request.form["name"], None)


@route("/append")
def append() -> None:
    session[request.form["name"]].append(json.loads(request.form["value"]))


@route("/set-unserializable")
def set_unserializable() -> None:
    session[request.form["name"]] = lambda: None


@route("/stream")
def stream() -> Any:
    store()
    return iter(["first\n", "last\n"])


@route("/login")
def login() -> None:
    if request.form["password"] != "secret":
        abort(401)
    login_user(User(request.form["username"]), remember=request.form.get("remember") == "true")


@route("/destroy")
def destroy() -> None:
    session.clear()


@route("/logout-and-set")
def logout_and_set() -> None:
    log_out()
    store()


@route("/change-id")
@login_required
def change_id() -> None:
    if IS_STOCK:  # A signed cookie has no id. It is signed anew.
        session.modified = True
    else:
        sojourn.change_id()


@route("/second-factor")
def second_factor() -> None:
    sojourn.record_second_factor(request.form["method"])
    session["my_verified"] = True


@route("/remember-cookie")
def remember_cookie() -> None:
    session["my_header"] = request.headers.get("Cookie", "")


@route("/devices")
def list_devices() -> Any:
    return [{"id": d.id, "current": d.current, "ip": d.ip, "userAgent": d.user_agent} for d in sojourn.list_devices()]


@route("/logout-others")
def logout_others() -> None:
    sojourn.log_out_others()


@route("/logout-everywhere")
def logout_everywhere() -> None:
    sojourn.log_out_everywhere()
