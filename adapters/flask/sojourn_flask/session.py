"""flask.session."""

import flask
from flask.sessions import SecureCookieSession

from .client.dict_session import DictSession, TrackedDict


class Session(TrackedDict, SecureCookieSession):
    sojourn: DictSession
    failed = False  # whether saving has raised an error, so that Flask now makes its error page
    remembered_at = "1970-01-01T00:00:00Z"  # the login behind the remember-me cookie; Flask-Login's own does not say
    remembered_until: int | None = None  # when that cookie expires


def current_session() -> Session:
    if not isinstance(session := flask.session._get_current_object(), Session):  # type: ignore[attr-defined]
        raise RuntimeError("This needs sojourn_flask.Sojourn(app).")
    return session
