"""Users without a database: every name exists, and its password is "secret"."""

from typing import Any

from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.models import User
from django.http import HttpRequest


class UnsavedUser(User):
    """A user that is never saved."""

    class Meta:
        app_label = "auth"
        proxy = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        pass


def user_named(name: str) -> User:
    # Django keeps the primary key in the session, so the key spells the name.
    return UnsavedUser(pk=int.from_bytes(name.encode()), username=name)


class Backend(BaseBackend):
    def authenticate(self, request: HttpRequest, username: str = "", password: str = "") -> User | None:
        return user_named(username) if username and password == "secret" else None

    def get_user(self, user_id: int) -> User:
        return user_named(user_id.to_bytes((user_id.bit_length() + 7) // 8).decode())
