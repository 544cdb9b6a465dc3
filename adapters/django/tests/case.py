import json
import secrets
import socket
from contextlib import contextmanager
from unittest import mock

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.test import Client, TestCase, override_settings

from sojourn_django.client.transport import Transport
from sojourn_django.config import get_config

from .site import work


def configured(**options):
    return override_settings(SOJOURN=settings.SOJOURN | options)


def new_user():
    # The database is rolled back after each test and Sojourn is not, so no two users share a key.
    return User.objects.create_superuser(secrets.token_hex(), password="secret", pk=secrets.randbits(62))


def call(method, path, body=None):
    return get_config().api.call(method, path, body)


def record_of(token):
    """Return the live session of a token, whichever application made it."""
    found = call("POST", "/v1/browser/read", {"items": [{"cookies": [token], "sharedLogin": True, "touch": False}]})
    return found["session"] if found["state"] in ("user", "visitor") else None


def new_session(**body):
    """Return the token of a session that another application has made."""
    return call("POST", "/v1/sessions", body)["token"]


def patch(token, **attributes):
    """Change Django's attributes behind the adapter's back. None removes one."""
    item = {"cookies": [token], "namespace": "django", "nonce": secrets.token_hex(), "intent": "save"}
    item["set"] = {f"django:{name}": value for name, value in attributes.items() if value is not None}
    item["remove"] = [f"django:{name}" for name, value in attributes.items() if value is None]
    assert call("POST", "/v1/browser/commit", {"items": [item]})["outcome"] == "saved"


@contextmanager
def outage():
    with socket.socket() as deaf:  # bound but not listening, so connections are refused
        deaf.bind(("127.0.0.1", 0))
        with configured(URL=f"http://127.0.0.1:{deaf.getsockname()[1]}"):
            yield


@contextmanager
def recorded_calls():
    """Yield a list that collects the item of each read and commit."""
    calls, send = [], Transport.send

    def record(self, method, path, body, deadline):
        calls.extend(json.loads(body)["items"] if body else [])
        return send(self, method, path, body, deadline)

    with mock.patch.object(Transport, "send", record):
        yield calls


class Browser(Client):
    def __init__(self, token=None, **kwargs):
        super().__init__(raise_request_exception=False, **kwargs)
        if token:
            self.cookies["sessionid"] = token

    @property
    def token(self):
        return self.cookies["sessionid"].value

    def run(self, function, **kwargs):
        work.set(function)
        return self.get("/run", **kwargs)

    def run_around(self, meanwhile, function):
        """Read the session, let meanwhile happen, and then run function."""
        return self.run(lambda request: (request.session.keys(), meanwhile(), function(request))[-1])

    def store(self, **values):
        return self.run(lambda request: request.session.update(values))

    def read(self, name):
        return self.run(lambda request: request.session.get(name, "absent")).result

    def log_in(self, user):
        return self.run(lambda request: auth.login(request, user))

    def user(self):
        return self.run(lambda request: request.user.pk).result


class Case(TestCase):
    client_class = Browser

    def setUp(self):
        self.user = new_user()

    def assertAnswer(self, response, status, *, sets_cookie=False):
        self.assertEqual((response.status_code, "sessionid" in response.cookies), (status, sets_cookie))
