"""What a copy's stamp tells about a record that has no tracking record.

A stock instance that changes a session's key keeps its values, and so the stamp. The new key is refused if the
old key was revoked. Otherwise only a later revocation ends it.
"""

import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ..client.api import Json
from . import tracking
from .old_store import OldStore, Record
from .tracking import Tracked
from .values import STAMP

if TYPE_CHECKING:
    from .stores import Stores


class Revoked(Exception):
    """The session was revoked under its earlier key."""


def origin(key: str, session: Json, seconds: int) -> Json:
    """Return the part of a stamp that this module reads."""
    return {"tracked": tracking.name_of(key), "expires": time.time() + seconds, "at": session.get("authenticatedAt")}


def expired_tracking(key: str, record: Record) -> Tracked | None:
    """Return a record's tracking record, if that has expired while only stock instances were running."""
    stamp = record.values.get(STAMP, {})
    is_own = stamp.get("tracked") == tracking.name_of(key)
    has_expired = is_own and time.time() > stamp["expires"] + tracking.KEPT_LONGER_SECONDS
    return Tracked(key, stamp["expires"], stamp["at"]) if has_expired else None


def inherited_time(stores: "Stores", record: Record) -> str | None:
    """Return the time after which a revoke-all counts for a user's record, if its stamp tells. May raise Revoked."""
    stamp, old = record.values.get(STAMP, {}), stores.old
    if not stamp.get("at"):
        return None
    successor = tracking.load(old, _successors_name(stamp))
    name = tracking.name_of(successor.key) if successor else stamp["tracked"]
    earlier = tracking.load(old, name)
    if earlier and not old.load(earlier.key):
        stores.end_if_live(earlier.key)
    # In this order, because end_if_live writes the tombstone before it ends the session.
    has_ended = earlier and time.time() < earlier.expires and stores.state_of(earlier.key) == "none"
    if tombstone := tracking.load(old, _tombstones_name(name)):
        return tombstone.authenticated_at
    if has_ended:
        raise Revoked
    return str(stamp["at"])


def save_successor(old: OldStore, key: str, record: Record) -> None:
    """Record which key has the stamp now. A stock instance may change that key too."""
    if (stamp := record.values.get(STAMP, {})).get("at"):
        tracking.save(old, Tracked(key, time.time() + old.seconds_left(record), None), _successors_name(stamp))


def save_tombstone(old: OldStore, key: str, live_at: float) -> None:
    """Record that a session was not revoked at live_at, and ends only because its copy is gone."""
    tombstone = Tracked(key, live_at, datetime.fromtimestamp(live_at, UTC).isoformat())
    tracking.save(old, tombstone, _tombstones_name(tracking.name_of(key)))


def _successors_name(stamp: Json) -> str:
    return tracking.name_of(f"successor {stamp['id']}")


def _tombstones_name(tracking_name: str) -> str:
    return tracking.name_of(f"tombstone {tracking_name}")
