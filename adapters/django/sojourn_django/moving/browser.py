"""The browser's protocol while each session is in both stores, and is good only if both agree.

Every write goes to Sojourn, and then as a copy to the old store. Every read applies what stock instances have
done to the copy since. A read never rewrites a copy, so it cannot undo a stock instance's write.
"""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from django.contrib.auth import SESSION_KEY

from ..attributes import Unreadable, decode
from ..client.api import Json, Problem, Unavailable
from ..client.browser import Browser
from ..client.lifetime import whole_seconds
from ..config import Config
from . import lineage, tracking
from .mark import mark_name, mark_of, new_mark
from .old_store import Record
from .stores import ENDED, Stores, is_importable, stamp_id
from .tracking import CLOCK_SLACK_SECONDS, Tracked
from .values import STAMP, Items, digests, send_what_fits

MAX_COOKIES = 8
READ_TRIES = 8
SPARE_SECONDS = 60


class MovingBrowser(Browser):
    """The browser with MOVE_FROM. client is given only if the response can set a cookie."""

    def __init__(
        self,
        config: Config,
        cookies: Iterable[str | None],
        client: Callable[[], Json] | None = None,
        *,
        passive: bool = False,
    ) -> None:
        super().__init__(config.api, cookies, passive=passive)
        self.stores = Stores(config)
        self._old, self._client, self._mark_name = self.stores.old, client, mark_name(config.api)
        self._imported: set[str] = set()  # If another application imported a key first, Sojourn hides its session.

    def read(self, *, touch: bool = True) -> None:
        with self._noting_outage():
            for _ in range(READ_TRIES):
                super().read(touch=touch)
                if not self._import_any() and self._apply_stock_changes():
                    return
            raise Unavailable("The session kept changing while it was compared with the old store.")

    def commit(self, intent: str, **fields: Any) -> Json:
        with self._noting_outage():
            if intent == "logout":
                return self._log_out(fields)
            if self.cookies and not self._visit:
                self.read(touch=False)
            return self._write(intent, fields, must_have_copy=intent == "renew" and bool(mark_of(self._api, self)))

    def _import_any(self) -> bool:
        """Import the first session that only the old store has, and say whether Sojourn must be read again."""
        others = [key for key in self.cookies[:MAX_COOKIES] if key != self.token and key not in self._imported]
        return self.state in ("none", "visitor") and any(map(self._import, others))

    def _import(self, key: str) -> bool:
        record = None if key.startswith(tracking.PREFIX) else self._old.load(key)
        if not record or (self.session and SESSION_KEY not in record.values):
            return False
        # A session is tracked only once it is in Sojourn. So in this order, "tracked, and not live" means "ended".
        tracked = tracking.load(self._old, tracking.name_of(key)) or lineage.expired_tracking(key, record)
        if self.stores.state_of(key) != "none":
            return self.state == "none"  # A parallel request has imported it.
        has_ended = not tracked.is_outlived_by(record) if tracked else not is_importable(key)
        if has_ended:
            self.stores.delete_copy(key)
            return False
        if not (fields := self.stores.describe(record)):
            return False
        fields["client"] = self._client() if self._client else {}
        try:
            known_time = tracked.authenticated_at if tracked else lineage.inherited_time(self.stores, record)
        except lineage.Revoked:
            self.stores.delete_copy(key)
            return False
        if known_time and "userId" in fields:
            fields["authenticatedAt"] = known_time

        outcome = self.stores.import_record(key, record, fields) if is_importable(key) else None
        if outcome == "imported":
            self._imported.add(key)
            lineage.save_successor(self._old, key, record)
            return True
        if tracked:
            return self._replace_expired(key, record, fields)
        if outcome in ENDED and self.stores.state_of(key) == "none":
            self.stores.delete_copy(key)
        return False

    def _replace_expired(self, key: str, record: Record, fields: Json) -> bool:
        """Give a new token to a session that has expired in Sojourn while stock instances kept it alive."""
        if not self._client:
            return False

        def send(values: Json) -> None:
            attributes = self.stores.attributes_of(values, fields.get("userId"))
            self._write("login" if "userId" in fields else "save", fields | {"set": attributes}, must_have_copy=True)

        items = self.stores.items_of(record.values)
        self.stores.note_left_behind(send_what_fits(items, self.stores.serializer, send))
        self.stores.delete_copy(key)  # also if the login was refused
        return True

    def _apply_stock_changes(self) -> bool:
        """Do to the session what stock instances have done to its copy. Return False if it must be read again."""
        if not (self.session and self.token and (mark := mark_of(self._api, self))):
            return True
        key, record = self.token, self._old.load(self.token)
        if not record:
            self.stores.end_if_live(key)
            return False
        items = self.stores.items_of(record.values)
        before, after = self._digests_before(mark, record), digests(items)
        changed = {name for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
        if SESSION_KEY in changed:
            self.stores.delete_copy(key)
            self.stores.end_if_live(key)
            return False

        seconds, tracked = self._old.seconds_left(record), tracking.load(self._old, tracking.name_of(key))
        has_new_expiry = not tracked or abs(time.time() + seconds - tracked.expires) > CLOCK_SLACK_SECONDS
        is_extended = has_new_expiry and seconds > self._seconds_left() + CLOCK_SLACK_SECONDS
        if changed:
            new_items = {name: items[name] for name in changed & after.keys()}
            new_mark_value = mark | {"stamp": stamp_id(record), "digests": after}
            if not self._patch_values(changed, new_items, new_mark_value, seconds):
                return False
        elif is_extended and not self._patch(lifetimeSeconds=seconds):
            return False
        if has_new_expiry:
            self._track(seconds)
        return True

    def _digests_before(self, mark: Json, record: Record) -> Any:
        """Return the digests of the old record's values as Sojourn last knew them."""
        if mark.get("stamp") == stamp_id(record):
            return mark["digests"]
        if STAMP in record.values:
            return record.values[STAMP]["digests"]
        return digests(self._items())  # A stock instance has cleared the session, and with it the stamp.

    def _patch_values(self, changed: set[str], items: Items, mark: Json, seconds: int) -> bool:
        """Set items, and remove the other changed names. A parallel write may be newer, so it makes this fail."""
        assert self.session and self.token
        token, version, was_saved = self.token, self.session["version"], False

        def send(values: Json) -> None:
            nonlocal was_saved
            attributes = self.stores.attributes_of(values) | {self._mark_name: mark}
            removed = [self.stores.config.prefix + name for name in changed - values.keys() if token not in name]
            was_saved = self._patch(set=attributes, remove=removed, lifetimeSeconds=seconds, ifVersion=version)

        allowed = {name: item for name, item in items.items() if token not in name}  # Sojourn refuses such a name.
        left_behind = send_what_fits(allowed, self.stores.serializer, send)
        if was_saved:
            self.stores.note_left_behind(left_behind + [name.replace(token, "…") for name in items.keys() - allowed])
        return was_saved

    def _write(self, intent: str, fields: Json, *, must_have_copy: bool) -> Json:
        """Commit, and copy. With must_have_copy, a new token is given only in place of a copy that still exists."""
        key, cookies, cookie_action = self.token, self.cookies[:MAX_COOKIES], self.cookie_action
        mark = mark_of(self._api, self)
        if intent != "save" or (not self.session and fields.get("set")):
            # The real mark needs the new token, so a placeholder reserves its space.
            fields["set"] = fields.get("set", {}) | {self._mark_name: new_mark("")}
        result = super().commit(intent, **fields)
        if result["outcome"] != "saved" or not self.session or not self.token:
            return result

        if self.token == key:
            is_logged_out = bool(mark) and not self._replace_copy(key, mark, fields)
        else:
            replaced = [key] if key and intent != "login" else cookies
            deleted = [cookie for cookie in replaced if self.stores.delete_copy(cookie)]
            is_logged_out = must_have_copy and not deleted
            if not is_logged_out:
                self._create_copy(self.token, fields)
        if is_logged_out and self.stores.end_if_live(self.token):  # by a stock instance, during this request
            self.cookie_action = cookie_action
            return result | {"outcome": "dropped", "reason": "ended", "cookie": {"action": "keep"}}
        return result

    def _create_copy(self, key: str, fields: Json) -> None:
        seconds = whole_seconds(fields.get("lifetimeSeconds") or self._old.age_of(dict(self._items().values())))
        self._old.create(key, self._copy(key, seconds), seconds)
        # A double click's spare session expires within a minute if its browser meets only stock instances.
        self._track(self._seconds_left() if self._seconds_left() < SPARE_SECONDS else seconds)
        self._patch(set={self._mark_name: new_mark(key)}, touch=False)

    def _replace_copy(self, key: str, mark: Json, fields: Json) -> bool:
        seconds = None if self.passive else fields.get("lifetimeSeconds")
        if not seconds and (record := self._old.load(key)):
            seconds = self._old.seconds_left(record)
        if not seconds or not self._old.replace(key, self._copy(key, seconds), seconds):
            return False
        self._track(seconds)
        if mark.get("stamp") == "":  # From now on, a record without a stamp is one that has been cleared.
            self._patch(set={self._mark_name: new_mark(key)}, touch=False)
        return True

    def _log_out(self, fields: Json) -> Json:
        try:
            deleted = [key for key in self.cookies[:MAX_COOKIES] if self._old.delete(key)]
        finally:  # The session ends in Sojourn even if the old store is down.
            result = super().commit("logout", **fields)
        for key in deleted:
            self.stores.cancel_import(key)  # A parallel request may be importing it.
            self._old.delete(tracking.name_of(key))
        if deleted:
            self.cookies = []
            super().read()  # Without cookies, this resets the state and makes no call.
            self.cookie_action = {"action": "clear"}
            result |= {"outcome": "saved", "state": "none", "cookie": self.cookie_action}
        return result

    def _patch(self, **fields: Any) -> bool:
        """Save to the session, also in a passive request, and say whether that worked."""
        browser = Browser(self._api, [self.token])
        browser._visit = self._visit
        try:
            if browser.commit("save", **fields)["outcome"] != "saved":
                return False
        except Problem as problem:
            if problem.code != "version_mismatch":
                raise
            return False
        self.session = browser.session
        return True

    def _track(self, seconds: float) -> None:
        assert self.session and self.token
        tracking.save(self._old, Tracked(self.token, time.time() + seconds, self.session.get("authenticatedAt")))

    def _seconds_left(self) -> float:
        assert self.session
        return datetime.fromisoformat(self.session["expiresAt"]).timestamp() - time.time()

    def _items(self) -> Items:
        assert self.session
        with suppress(Unreadable):
            values = decode(self.session["attributes"], self.stores.config.prefix, self.stores.serializer)
            return self.stores.items_of(values)
        return {}

    def _copy(self, key: str, seconds: int) -> Json:
        assert self.session
        items = {name: item for name, item in self._items().items() if self._old.can_hold(*item)}
        stamp = {"id": secrets.token_hex(8), "digests": digests(items)} | lineage.origin(key, self.session, seconds)
        return dict(items.values()) | {STAMP: stamp}

    @contextmanager
    def _noting_outage(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as outage:
            self.outage = outage
            raise
