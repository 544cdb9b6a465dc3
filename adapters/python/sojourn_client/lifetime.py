"""The check of an application's session lifetime against Sojourn's policy."""

from .api import Api

MAX_SECONDS = 400 * 86400  # Browsers keep no cookie for longer.


def whole_seconds(seconds: float) -> int:
    """Return the nearest lifetime that Sojourn accepts."""
    return int(max(1, min(seconds, MAX_SECONDS)))


def lifetime_warning(api: Api, seconds: float | None) -> str | None:
    """Return a sentence if the policy cuts the lifetime. Raise Problem for an unknown policy, or Unavailable."""
    query = f"policy={api.options.policy}" + ("" if seconds is None else f"&seconds={whole_seconds(seconds)}")
    return api.call("GET", f"/v1/browser/lifetime?{query}").get("warning")
