"""The one place that makes a Browser."""

from collections.abc import Callable, Iterable

from .client.api import Json
from .client.browser import Browser
from .config import get_config
from .moving.browser import MovingBrowser
from .moving.mark import UnmarkingBrowser


def new_browser(
    cookies: Iterable[str | None], client: Callable[[], Json] | None = None, *, passive: bool = False
) -> Browser:
    """client describes the device. It is given only for a request's own session, whose cookie reaches the browser."""
    config = get_config()
    if config.move_from:
        return MovingBrowser(config, cookies, client, passive=passive)
    return UnmarkingBrowser(config.api, cookies, passive=passive)
