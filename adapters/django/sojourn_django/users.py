"""How a Django user and Sojourn's userId find each other."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.auth import BACKEND_SESSION_KEY, HASH_SESSION_KEY, SESSION_KEY, get_user, get_user_model
from django.contrib.sessions.backends import signed_cookies
from django.core.exceptions import ValidationError
from django.http import HttpRequest
from django.utils.module_loading import import_string

# The names under which login() keeps the user in a session.
LOGIN_NAMES = (SESSION_KEY, BACKEND_SESSION_KEY, HASH_SESSION_KEY)
# Stored beside LOGIN_NAMES: the userId for which login() wrote them. It saves a query in each request.
LOGIN_OWNER = "_auth_sojourn_user"


class ByPrimaryKey:
    """The default USER_MAPPER. The userId is the user's primary key, which survives a change of name."""

    def user_id(self, user: Any) -> str:
        """Return the userId of a user who logs in."""
        return str(user.pk)

    def find(self, user_id: str) -> Any:
        """Return the user whom another application has logged in, or None."""
        with suppress(ValidationError, ValueError):
            return get_user_model()._default_manager.filter(pk=user_id).first()


class ByUsername:
    """The userId is the user's name, as it is in Spring Security."""

    def user_id(self, user: Any) -> str:
        return str(user.get_username())

    def find(self, user_id: str) -> Any:
        model: Any = get_user_model()
        return model._default_manager.filter(**{model.USERNAME_FIELD: user_id}).first()


def login_to_show(stored: dict[str, Any], user_id: str, shared: bool, mapper: Any) -> dict[str, Any]:
    """Return the login that Django is to see in a user's session."""
    if not _is_readable(stored):
        return {}
    owner = stored.pop(LOGIN_OWNER, None)
    if owner == user_id:
        return stored
    looked_up = _login_values(mapper, user_id)
    if owner is None and looked_up and stored.get(SESSION_KEY) == looked_up[SESSION_KEY]:
        return stored  # It was imported from another engine.
    return looked_up if shared else {}


def verified_user(values: dict[str, Any]) -> Any:
    """Return the user whom Django would accept in a session with these values, or None."""
    request = HttpRequest()
    request.session = signed_cookies.SessionStore()  # It stores nothing, so get_user() may flush it.
    request.session.update({name: values[name] for name in LOGIN_NAMES if name in values})
    with suppress(ValidationError):
        user = get_user(request)
        return user if user.is_authenticated else None


def loaded_user(request: HttpRequest | None) -> Any:
    """Return the user whom AuthenticationMiddleware has found in the session, if the request has asked for them."""
    return getattr(request, "_cached_user", None) or getattr(request, "_acached_user", None)


def _is_readable(stored: dict[str, Any]) -> bool:
    try:
        if SESSION_KEY in stored:
            get_user_model()._meta.pk.to_python(stored[SESSION_KEY])
    except ValidationError:  # The primary key has another type than at the login.
        return False
    return all(isinstance(value, str | bytes) for name, value in stored.items() if name != SESSION_KEY)


def _login_values(mapper: Any, user_id: str) -> dict[str, str]:
    """Return what login() would have stored for a userId, or nothing if Django has no such user."""
    user = mapper.find(user_id)
    # A database may match "07" to 7 or "ANN" to "ann". Sojourn's locks and revocations do not.
    if user is None or mapper.user_id(user) != user_id:
        return {}
    return {
        SESSION_KEY: user._meta.pk.value_to_string(user),
        BACKEND_SESSION_KEY: getattr(user, "backend", None) or _first_backend(),
        HASH_SESSION_KEY: user.get_session_auth_hash(),
    }


def _first_backend() -> str:
    """Return the first backend that loads users. Some only refuse logins or grant permissions."""
    from django.contrib.auth.backends import BaseBackend  # It needs the models, which load after this module.

    for path in settings.AUTHENTICATION_BACKENDS:
        if getattr(import_string(path), "get_user", BaseBackend.get_user) is not BaseBackend.get_user:
            return str(path)
    return ""
