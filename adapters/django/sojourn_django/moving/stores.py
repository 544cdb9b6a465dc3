"""The steps that concern one key in both stores."""

import time
from datetime import UTC, datetime
from typing import Any

from django.contrib.auth import HASH_SESSION_KEY, SESSION_KEY

from ..client.api import Json, Problem, logger
from ..client.browser import Browser
from ..client.lifetime import whole_seconds
from ..config import Config
from ..users import LOGIN_OWNER, verified_user
from . import lineage, tracking
from .engine import engine_named
from .mark import mark_name, new_mark
from .old_store import Record, open_store
from .values import STAMP, Items, digests, items_of, send_what_fits

TOKEN_PREFIX = "sjn_"
TRIES = 3
ENDED = ("session_ended", "token_in_use", "user_locked")


class Stores:
    def __init__(self, config: Config) -> None:
        self.config, self.api = config, config.api
        self.old = open_store(engine_named(config.move_from))
        self.serializer = self.old.engine().serializer
        self.left_behind: list[str] = []  # the names of the values that Sojourn could not hold

    def state_of(self, key: str) -> str:
        browser = Browser(self.api, [key])
        browser.read(touch=False)
        return browser.state

    def end_if_live(self, key: str) -> bool:
        """End a session whose copy is gone, and say whether it was live.

        A change of id deletes the copy too, but only after it has replaced the token. A logout would end the successor.
        """
        asked_at, state = time.time(), self.state_of(key)
        if state not in ("user", "visitor"):
            return False
        if state == "user":
            lineage.save_tombstone(self.old, key, asked_at)
        Browser(self.api, [key]).commit("logout")
        self.old.delete(tracking.name_of(key))
        return True

    def delete_copy(self, key: str) -> bool:
        """Delete the old record of a session that has ended in Sojourn, and say whether there was one."""
        existed = self.old.delete(key)
        if existed:
            self.old.delete(tracking.name_of(key))
        return existed

    def cancel_import(self, key: str) -> None:
        if is_importable(key):
            self.api.call("POST", "/v1/sessions/import/cancel", {"token": key}, TRIES)

    def describe(self, record: Record) -> Json | None:
        """Return the fields of a new session for an old record, or None if Django refuses its login."""
        fields: Json = {"policy": self.api.options.policy, "lifetimeSeconds": self.old.seconds_left(record)}
        if SESSION_KEY not in record.values:
            return fields
        if not (user := verified_user(record.values)):
            return None
        password_time = tracking.password_time(self.old, record.values.get(HASH_SESSION_KEY, ""))
        logged_in_at = max(self._latest_login_time(record, user), password_time)
        return fields | {
            "userId": self.config.users.user_id(user),
            "authenticatedAt": datetime.fromtimestamp(logged_in_at, UTC).isoformat(),
            "rememberSeconds": whole_seconds(max(self.old.age_of({}), self.old.age_of(record.values))),
        }

    def import_record(self, key: str, record: Record, fields: Json) -> str:
        """Import a record under its key, and return "imported" or the code of Sojourn's refusal."""
        # A value that holds the key waits for the next read, because only a commit stores such a value encrypted.
        items = {name: item for name, item in self.items_of(record.values).items() if key not in repr(item)}
        mark = new_mark(key) | {"stamp": stamp_id(record), "digests": digests(items)}
        body = fields | {"token": key, "namespace": self.api.options.namespace, "eventAttributes": "none"}

        def send(values: Json) -> None:
            attributes = self.attributes_of(values, fields.get("userId")) | {mark_name(self.api): mark}
            self.api.call("POST", "/v1/sessions/import", body | {"attributes": attributes}, TRIES)

        try:
            self.note_left_behind(send_what_fits(items, self.serializer, send))
        except Problem as problem:
            if problem.code == "unknown_policy":
                raise
            if problem.code not in ENDED:
                logger.warning("A session of the old store is not imported. %s", problem)
            return problem.code
        return "imported"

    def items_of(self, values: Json) -> Items:
        return items_of(values, self.serializer)

    def attributes_of(self, values: Json, user_id: str | None = None) -> Json:
        owner = {LOGIN_OWNER: user_id} if user_id else {}
        return {self.config.prefix + name: value for name, value in (values | owner).items()}

    def note_left_behind(self, names: list[str]) -> None:
        self.left_behind += names
        if names:
            logger.warning("Sojourn cannot hold the session values %.500r, so they are left behind.", names)

    def _latest_login_time(self, record: Record, user: Any) -> float:
        """Django does not record a login's time. It was not after its last write, or the user's last login."""
        if record.expires is None or isinstance(record.values.get("_session_expiry"), str | datetime):
            return 0  # The time of the write is unknown, so any revocation of the user's sessions counts.
        latest = record.expires - self.old.age_of(record.values)
        if latest > time.time() + 5:  # SESSION_COOKIE_AGE has been shortened since.
            return 0
        if isinstance(last_login := getattr(user, "last_login", None), datetime):
            latest = min(latest, last_login.timestamp())
        return max(0, min(latest, time.time()))


def is_importable(key: str) -> bool:
    return len(key) >= 16 and not key.startswith(TOKEN_PREFIX)


def stamp_id(record: Record) -> str:
    return str(record.values[STAMP]["id"]) if STAMP in record.values else ""
