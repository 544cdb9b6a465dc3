"""The client's options, read and checked."""

import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

from .tls import TLSFiles

DEFAULTS = {"TIMEOUT": "5", "POLICY": "default", "SHARED_LOGIN": "False"} | dict.fromkeys(
    ["URL", "NAMESPACE", "API_KEY", "API_KEY_FILE", "CA_FILE", "CERT_FILE", "KEY_FILE"], ""
)
# Each is a pattern, and its description for an error message.
NAME = "[A-Za-z0-9][A-Za-z0-9._-]{0,62}", "1 to 63 letters, digits, dots, dashes or underscores"
KEY = "[ -~]+", "one line of ASCII"
SECONDS = r"(?=.*[1-9])[0-9]*\.?[0-9]+", "a number of seconds above 0"
BOOLEAN = "(?i)true|false|1|0", "True or False"
KEY_FILE_SECONDS = 1


class InvalidOption(Exception):
    """Its arguments are the option's name, and the rest of a sentence that begins with that name."""


def as_texts(given: Mapping[str, Any]) -> dict[str, str]:
    """Return the options that are set. An environment variable that is unset or empty gives None or ""."""
    texts = {name.upper(): str(value).strip() for name, value in given.items() if value is not None}
    return {name: text for name, text in texts.items() if text}


def as_boolean(name: str, text: str) -> bool:
    return _checked(name, text, *BOOLEAN).lower() in ("true", "1")


class Options:
    """Takes text for each name in DEFAULTS, and raises InvalidOption for a bad one."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self.url = _url(given["URL"])
        self.timeout = float(_checked("TIMEOUT", given["TIMEOUT"], *SECONDS))
        self.policy = _checked("POLICY", given["POLICY"], *NAME)
        self.namespace = _checked("NAMESPACE", given["NAMESPACE"], *NAME)
        self.shared_login = as_boolean("SHARED_LOGIN", given["SHARED_LOGIN"])

        self._key_file = given["API_KEY_FILE"]
        if bool(given["API_KEY"]) == bool(self._key_file):
            raise InvalidOption("API_KEY", "or API_KEY_FILE must be set, but not both")
        self._key = self._read_key() if self._key_file else _checked("API_KEY", given["API_KEY"], *KEY)
        self._key_read_at = time.monotonic()

        tls_files = [given[name] for name in ("CA_FILE", "CERT_FILE", "KEY_FILE")]
        if any(tls_files) and self.url.scheme != "https":
            raise InvalidOption("URL", "must begin with https:// when CA_FILE, CERT_FILE or KEY_FILE is set")
        try:
            self._tls = TLSFiles(*tls_files) if self.url.scheme == "https" else None
        except (OSError, ValueError) as error:
            raise InvalidOption("CA_FILE", f"or CERT_FILE or KEY_FILE cannot be used: {error}") from None

    def api_key(self) -> str:
        """Return the current key. While the key file is unreadable or empty, return the last good key."""
        if self._key_file and time.monotonic() - self._key_read_at > KEY_FILE_SECONDS:
            self._key_read_at = time.monotonic()
            with suppress(InvalidOption):
                self._key = self._read_key()
        return self._key

    def tls(self) -> ssl.SSLContext | None:
        """Return the context for a new connection, or None without TLS."""
        return self._tls.context() if self._tls else None

    def _read_key(self) -> str:
        try:
            text = Path(self._key_file).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise InvalidOption("API_KEY_FILE", f"cannot be read: {error.strerror}") from None
        return _checked("API_KEY_FILE", text.strip(), *KEY)


def _checked(name: str, text: str, pattern: str, meaning: str) -> str:
    if not re.fullmatch(pattern, text):
        raise InvalidOption(name, f"must hold {meaning}")
    return text


def _url(text: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(text.rstrip("/"))
        plain = re.fullmatch(r"[!-~]+", text) and not re.search(r"[@?#]", text)
        if plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url
    raise InvalidOption("URL", "must be the address of Sojourn's API, such as http://127.0.0.1:8080")
