"""The browser's protocol: read and commit. Sojourn decides, and this class remembers its answers."""

import secrets
from collections.abc import Iterable
from typing import Any

from .api import Api, Json, Unavailable, logger

COMMIT_TRIES = 3
REFUSALS = {"user_locked": "This account is locked.", "session_limit": "This account has too many sessions."}


def refusal_text(reason: str) -> str:
    return REFUSALS.get(reason, "This login has been ended.")


class Browser:
    """What one request knows of its browser's session. A passive request does not extend the session."""

    def __init__(self, api: Api, cookies: Iterable[str | None], *, passive: bool = False) -> None:
        self.passive = passive
        self.cookies = [cookie for cookie in cookies if cookie and cookie.isascii()]
        self.state = "none"  # or "user", "visitor" or "late"
        self.session: Json | None = None
        self.token: str | None = None
        self.shared = False  # whether the user is one whom another application has logged in
        self.cookie_action: Json = {"action": "keep"}  # what the response must do to the cookie
        self.outage: Unavailable | None = None
        self._api = api
        self._visit: str | None = None

    @property
    def is_live(self) -> bool:
        """Whether the cookie's session is valid. One that has just been replaced is not, but may still show values."""
        return self.state in ("user", "visitor")

    def read(self, *, touch: bool = True) -> None:
        item = {"cookies": self.cookies, "touch": touch and not self.passive}
        result = self._call("/v1/browser/read", item, 1) if self.cookies else {}
        self._set_state(result)
        self.token = result.get("cookie")
        self._visit = result.get("visit")

    def commit(self, intent: str, **fields: Any) -> Json:
        """Send an intent, and return the result. The state changes only if the outcome is "saved"."""
        if intent == "logout" and not self.cookies:
            return {"outcome": "dropped"}
        if intent == "save" and self.passive and self.session:
            fields.pop("lifetimeSeconds", None)
            fields["touch"] = False
        item: Json = {"visit": self._visit} if self._visit else {"cookies": self.cookies}
        item |= fields | {"intent": intent, "nonce": secrets.token_hex()}
        result = self._call("/v1/browser/commit", item, COMMIT_TRIES)
        self._visit = result.get("visit")
        if omitted := result.get("omitted"):
            logger.warning("The session attributes %r were too large to carry over, and are lost.", omitted)
        if result["outcome"] == "saved":
            self._set_state(result)
        if result["cookie"]["action"] != "keep":
            self.cookie_action = result["cookie"]
            self.token = result["cookie"].get("value")
            self.cookies = [self.token] if self.token else []
        return result

    def _set_state(self, result: Json) -> None:
        self.state = result.get("state", "none")
        self.session = result.get("session")
        self.shared = result.get("shared", False)

    def _call(self, path: str, item: Json, tries: int) -> Json:
        item["namespace"] = self._api.options.namespace
        if self._api.options.shared_login:
            item["sharedLogin"] = True
        # These wait for Redis's replicas, which would delay the rest of a list.
        ends_token = item.get("intent") in ("logout", "renew")
        try:
            return self._api.call_item(path, item, tries, batch=not ends_token)
        except Unavailable as outage:
            self.outage = outage
            raise
