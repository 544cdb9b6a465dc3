"""What an application can do beyond request.session. Those that need a user raise NotLoggedIn without one."""

from starlette.requests import HTTPConnection, Request

from .client import devices
from .client.dict_session import DictSession
from .middleware import Session, in_thread


async def save(request: Request) -> None:
    """Save the session now, so that the caller can catch LoginRefused."""
    await _session(request).save()


async def change_id(request: Request) -> None:
    """Give the session a new token, so that a copy of the old cookie gains nothing from what is stored next."""
    await in_thread(_sojourn(request).change_id)


async def record_second_factor(request: Request, method: str) -> None:
    """Add a method such as "otp" to the login, and change the id."""
    await in_thread(_sojourn(request).record_second_factor, method)


async def list_devices(request: HTTPConnection) -> list[devices.Device]:
    """Return the user's sessions in all applications, newest first."""
    return await in_thread(_sojourn(request).list_devices)


async def log_out_device(request: HTTPConnection, device_id: str) -> bool:
    """End one session, and return False unless it was live and this user's."""
    return await in_thread(_sojourn(request).log_out_device, device_id)


async def log_out_others(request: HTTPConnection) -> int:
    """End the user's other sessions, and return their number."""
    return await in_thread(_sojourn(request).log_out_others)


async def log_out_everywhere(request: HTTPConnection) -> int:
    """End all of the user's sessions, this one too, and return their number."""
    return await in_thread(_sojourn(request).log_out_everywhere)


async def log_out_user(request: HTTPConnection, user_id: str) -> int:
    """End all sessions of any user, for example after a password reset, and return their number."""
    return await in_thread(devices.log_out_user, _sojourn(request).settings.api, str(user_id))


async def check(request: HTTPConnection) -> str | None:
    """For a health route: return a sentence if the policy cuts max_age, or raise Unavailable."""
    session = _sojourn(request)
    return await in_thread(session.settings.lifetime_warning, "max_age", session.lifetime)


def _session(request: HTTPConnection) -> Session:
    if not isinstance(session := request.session, Session):
        raise RuntimeError("This needs sojourn_starlette.SessionMiddleware in place of Starlette's.")
    return session


def _sojourn(request: HTTPConnection) -> DictSession:
    return _session(request).sojourn
