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
        """Whether the cookie opens a session. One that has just been replaced does not, though it may show values."""
        return self.state in ("user", "visitor")

    def read(self, *, touch: bool = True) -> None:
        item = {"cookies": self.cookies, "touch": touch and not self.passive}
        result = self._call("read", item, 1) if self.cookies else {}
        self.state, self.session, self.token = result.get("state", "none"), result.get("session"), result.get("cookie")
        self.shared, self._visit = result.get("shared", False), result.get("visit")

    def commit(self, intent: str, **fields: Any) -> Json:
        """Send an intent, and return the result. Unless it is saved, the request goes on seeing what it has read."""
        if intent == "logout" and not self.cookies:
            return {"outcome": "dropped"}
        if intent == "save" and self.passive and self.session:
            fields.pop("lifetimeSeconds", None)
            fields["touch"] = False
        item = {"visit": self._visit} if self._visit else {"cookies": self.cookies}
        result = self._call("commit", item | fields | {"intent": intent, "nonce": secrets.token_hex()}, COMMIT_TRIES)
        self._visit = result.get("visit")
        if omitted := result.get("omitted"):
            logger.warning("The session attributes %r were too large to carry over, and are lost.", omitted)
        if result["outcome"] == "saved":
            self.state, self.session, self.shared = result["state"], result.get("session"), result.get("shared", False)
        if result["cookie"]["action"] != "keep":
            self.cookie_action, self.token = result["cookie"], result["cookie"].get("value")
            self.cookies = [self.token] if self.token else []
        return result

    def _call(self, operation: str, item: Json, tries: int) -> Json:
        item |= {"namespace": self._api.options.namespace, "sharedLogin": self._api.options.shared_login}
        try:
            return self._api.call("POST", f"/v1/browser/{operation}", {"items": [item]}, tries)
        except Unavailable as outage:
            self.outage = outage
            raise
