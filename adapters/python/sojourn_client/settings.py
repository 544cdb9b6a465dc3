"""The settings that the Starlette and Flask adapters have in common."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any
from uuid import UUID

from .api import Api, Unavailable, logger
from .lifetime import lifetime_warning
from .options import DEFAULTS, InvalidOption, Options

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
        texts = {name.upper(): str(value).strip() for name, value in given.items() if value is not None}
        self.api = Api(Options(DEFAULTS | {"NAMESPACE": namespace} | {n: text for n, text in texts.items() if text}))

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
        for name, needed in (("user_id", "user_key"), ("find_user", "shared_login")):
            if given.get(name) and not (self.user_key and (name == "user_id" or self.api.options.shared_login)):
                logger.warning("Sojourn's setting %s has no effect without %s.", name, needed)

        self._passive_paths = paths = given.get("passive_paths") or []
        if not isinstance(paths, list | tuple) or not all(isinstance(p, str) and p.startswith("/") for p in paths):
            raise InvalidOption("passive_paths", 'must be a list of paths, such as ["/poll", "/status/*"]')

    def is_passive(self, path: str) -> bool:
        return any(fnmatchcase(path, pattern) for pattern in self._passive_paths)

    def lifetime_warning(self, setting: str, lifetime: float | None) -> str | None:
        """Return a sentence if the policy cuts the lifetime, which the application calls setting."""
        warning = lifetime_warning(self.api, lifetime)
        return warning and f"{setting}: {warning}. If the policy is meant to decide, this is harmless."

    def check_at_start(self, setting: str, lifetime: float | None) -> None:
        """Log it if the policy cuts the lifetime. An unknown policy raises Problem; an outage stops nothing."""
        try:
            if warning := self.lifetime_warning(setting, lifetime):
                logger.warning("%s", warning)
        except Unavailable as outage:
            logger.warning("Sojourn cannot be used yet. If that lasts, check the URL and the API key. %s", outage)
