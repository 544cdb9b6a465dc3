"""The settings that the Starlette and Flask adapters have in common."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any
from uuid import UUID

from .api import Api, Unavailable, logger
from .lifetime import lifetime_warning
from .options import DEFAULTS, InvalidOption, Options, as_texts

NAMES = [*map(str.lower, DEFAULTS), "user_key", "user_id", "find_user", "passive_paths"]


def plain_user_id(value: Any) -> str:
    """The default user_id. It never guesses which part of a larger value identifies the user."""
    if isinstance(value, bool) or not isinstance(value, str | int | UUID):
        raise TypeError(f"The session's user is a {type(value).__name__}. Set Sojourn's user_id to get an id from it.")
    return str(value)


class Settings:
    """Takes values by the names in NAMES, and raises InvalidOption for a bad one. None and "" mean the default."""

    def __init__(self, given: Mapping[str, Any], namespace: str) -> None:
        for name in given.keys() - NAMES:
            raise InvalidOption(name, f"is unknown; the settings are {', '.join(NAMES)}")
        self.api = Api(Options(DEFAULTS | {"NAMESPACE": namespace} | as_texts(given)))

        self.user_key: str | None = given.get("user_key", "")
        if self.user_key is not None and not (self.user_key and isinstance(self.user_key, str)):
            raise InvalidOption("user_key", "must be the session key that holds the user, or None if nobody logs in")
        for name in ("user_id", "find_user"):
            if given.get(name) and not callable(given[name]):
                raise InvalidOption(name, "must be a function")
        self.user_id: Callable[[Any], Any] = given.get("user_id") or plain_user_id
        self.find_user: Callable[[str], Any] | None = given.get("find_user")
        if self.api.options.shared_login and self.user_key and not self.find_user:
            raise InvalidOption("find_user", "must be set for a shared login")
        if given.get("user_id") and not self.user_key:
            logger.warning("Sojourn's setting user_id has no effect without user_key.")
        if self.find_user and not (self.user_key and self.api.options.shared_login):
            logger.warning("Sojourn's setting find_user has no effect without shared_login.")

        paths = given.get("passive_paths") or []
        if not isinstance(paths, list | tuple) or not all(isinstance(p, str) and p.startswith("/") for p in paths):
            raise InvalidOption("passive_paths", 'must be a list of paths, such as ["/poll", "/status/*"]')
        self._passive_paths = paths

    def is_passive(self, path: str) -> bool:
        return any(fnmatchcase(path, pattern) for pattern in self._passive_paths)

    def lifetime_warning(self, setting: str, lifetime: float | None) -> str | None:
        """Return a warning if the policy cuts the lifetime. setting is the application's name for the lifetime."""
        warning = lifetime_warning(self.api, lifetime)
        return warning and f"{setting}: {warning}. If the policy is meant to decide, this is harmless."

    def check_at_start(self, setting: str, lifetime: float | None) -> None:
        """Warn if the policy cuts the lifetime or Sojourn is down. Raise Problem for an unknown policy."""
        try:
            if warning := self.lifetime_warning(setting, lifetime):
                logger.warning("%s", warning)
        except Unavailable as outage:
            logger.warning("Sojourn cannot be used yet. If that lasts, check the URL and the API key. %s", outage)
