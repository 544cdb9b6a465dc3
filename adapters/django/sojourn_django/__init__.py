"""Django's sessions, kept in Sojourn. This package is the SESSION_ENGINE."""

from . import middleware as middleware  # Importing it extends Django's SessionMiddleware.
from .base_store import LoginRefused as LoginRefused
from .client.api import SojournError as SojournError
from .client.api import Unavailable as Unavailable
from .client.values import AttributeRejected as AttributeRejected
from .store import SessionStore as SessionStore
from .store import arecord_second_factor as arecord_second_factor
from .store import record_second_factor as record_second_factor
