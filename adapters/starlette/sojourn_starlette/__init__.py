"""The sessions of Starlette and FastAPI, kept in Sojourn."""

from .client.api import SojournError, Unavailable
from .client.devices import Device
from .client.dict_session import LoginRefused, NotLoggedIn
from .client.values import AttributeRejected
from .helpers import (
    change_id,
    check,
    list_devices,
    log_out_device,
    log_out_everywhere,
    log_out_others,
    log_out_user,
    record_second_factor,
    save,
)
from .middleware import SessionMiddleware

__all__ = [
    "AttributeRejected",
    "Device",
    "LoginRefused",
    "NotLoggedIn",
    "SessionMiddleware",
    "SojournError",
    "Unavailable",
    "change_id",
    "check",
    "list_devices",
    "log_out_device",
    "log_out_everywhere",
    "log_out_others",
    "log_out_user",
    "record_second_factor",
    "save",
]
