"""A user's sessions in all applications. `current` is the record of the request's session."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import quote, urlencode

from .api import Api, Json, Problem


@dataclass(frozen=True)
class Device:
    """One live session. Its id is public, and cannot be used to log in."""

    id: str
    current: bool
    ip: str
    user_agent: str
    created_at: datetime
    last_seen_at: datetime


def list_devices(api: Api, current: Json) -> list[Device]:
    path = _sessions_of(current["userId"])
    page = api.call("GET", path)
    records = page["sessions"]
    while cursor := page.get("nextCursor"):
        page = api.call("GET", f"{path}?cursor={quote(cursor, safe='')}")
        records += page["sessions"]
    return [
        Device(
            id=record["id"],
            current=record["id"] == current["id"],
            ip=record["client"].get("ip", ""),
            user_agent=record["client"].get("userAgent", ""),
            created_at=datetime.fromisoformat(record["createdAt"]),
            last_seen_at=datetime.fromisoformat(record["lastSeenAt"]),
        )
        for record in records
    ]


def log_out_device(api: Api, current: Json, device_id: str) -> bool:
    if not (device_id.isascii() and device_id.isalnum() and len(device_id) < 64):
        return False
    try:
        api.call("DELETE", f"{_sessions_of(current['userId'])}/{device_id}")
    except Problem as problem:
        if problem.code != "session_not_found":
            raise
        return False
    return True


def log_out_others(api: Api, current: Json, note: str = "") -> int:
    return _revoke_all(api, current["userId"], {"except": current["id"], "note": note})


def log_out_user(api: Api, user_id: str, note: str = "") -> int:
    return _revoke_all(api, user_id, {"note": note})


def _revoke_all(api: Api, user_id: str, query: dict[str, str]) -> int:
    return int(api.call("DELETE", f"{_sessions_of(user_id)}?{urlencode(query)}")["revoked"])


def _sessions_of(user_id: str) -> str:
    return f"/v1/users/{quote(user_id, safe='')}/sessions"
