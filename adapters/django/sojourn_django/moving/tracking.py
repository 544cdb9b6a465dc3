"""A second record in the old store for each session that is in both stores.

A stock instance that logs a session out deletes only its copy, and Sojourn cannot list tokens. The tracking record
stays, so the command can still find the session and end it.
"""

import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils.crypto import salted_hmac

from ..scope import running_scope
from .old_store import OldStore, Record

PREFIX = "sjt_"
# Stock instances may go on extending a session after it has expired in Sojourn.
KEPT_LONGER_SECONDS = 7 * 86400
CLOCK_SLACK_SECONDS = 2
REVOCATION_SECONDS = 30 * 86400  # Sojourn remembers a revoke-all for at least this long.


@dataclass(frozen=True)
class Tracked:
    key: str
    expires: float  # when the session expires in Sojourn, unless the policy has cut its lifetime
    authenticated_at: str | None

    def is_outlived_by(self, record: Record) -> bool:
        """Say whether the session has expired in Sojourn, although a stock instance had extended the record."""
        now = time.time()
        has_expired = now > self.expires - CLOCK_SLACK_SECONDS
        return has_expired and (record.expires or now) > self.expires + CLOCK_SLACK_SECONDS


def name_of(key: str) -> str:
    """Return the tracking record's key. It is secret, or a browser could send it as a cookie and delete the record."""
    return PREFIX + salted_hmac(__name__, key, algorithm="sha256").hexdigest()[:32]


def load(store: OldStore, name: str) -> Tracked | None:
    record = store.load(name)
    return Tracked(*record.values[PREFIX]) if record and PREFIX in record.values else None


def save(store: OldStore, tracked: Tracked, name: str = "") -> None:
    name, values = name or name_of(tracked.key), {PREFIX: [tracked.key, tracked.expires, tracked.authenticated_at]}
    seconds = math.ceil(tracked.expires - time.time()) + KEPT_LONGER_SECONDS

    def write() -> None:
        if not store.replace(name, values, seconds):
            store.create(name, values, seconds)

    write()
    if (scope := running_scope()) and store.may_roll_back():
        scope.repeats.append(write)


def save_password_time(store: OldStore, auth_hash: str) -> None:
    """Note that a new password's revocation is over. It was not meant for a session that has this hash."""
    kept_until = time.time() + max(REVOCATION_SECONDS, store.age_of({}))
    save(store, Tracked("", kept_until, datetime.now(UTC).isoformat()), name_of(f"password {auth_hash}"))


def password_time(store: OldStore, auth_hash: str) -> float:
    tracked = load(store, name_of(f"password {auth_hash}"))
    return datetime.fromisoformat(tracked.authenticated_at).timestamp() if tracked and tracked.authenticated_at else 0
