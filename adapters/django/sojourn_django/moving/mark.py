"""The attribute that says that a session has a copy in the old store. The application does not see it.

Its "key" is a digest of the token, because attributes carry over to sessions that have no copy. Its "stamp" and
"digests", if present, describe the old record as it was when Sojourn last took values from it.
"""

from hashlib import sha256
from typing import Any

from ..client.api import Api, Json
from ..client.browser import Browser


def mark_name(api: Api) -> str:
    return api.options.namespace + ".move"


def new_mark(key: str) -> Json:
    return {"key": sha256(key.encode()).hexdigest()[:16]}


def mark_of(api: Api, browser: Browser) -> Json:
    """Return the mark of the browser's live session, or {} if it has no copy."""
    mark = browser.session["attributes"].get(mark_name(api)) if browser.session and browser.is_live else None
    return mark if isinstance(mark, dict) and mark.get("key") == new_mark(browser.token or "")["key"] else {}


class UnmarkingBrowser(Browser):
    """The browser without MOVE_FROM. Its writes do not reach the copy, so they remove the mark."""

    def commit(self, intent: str, **fields: Any) -> Json:
        name = mark_name(self._api)
        if intent != "logout" and self.session and name in self.session["attributes"]:
            fields["remove"] = [*fields.get("remove", []), name]
        return super().commit(intent, **fields)
