"""The TLS context for new connections, which is reloaded when its files change."""

import base64
import os
import re
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

BLOCK = re.compile(rb"-----BEGIN ([A-Z0-9 ]+)-----((?:(?!-----).)*)-----END \1-----", re.DOTALL)
# This pattern also finds a boundary that is cut short, or whose dashes an editor has replaced.
ANY_BOUNDARY = re.compile(rb"\B-(?:BEGIN|END)\b|(?:BEGIN|END) CERTIFICATE")
# A certificate's notBefore and notAfter in DER. The standard library has no parser for them.
VALIDITY = re.compile(rb"(?:\x17\x0d|\x18\x0f)(\d{12,14})Z(?:\x17\x0d|\x18\x0f)(\d{12,14})Z")


class Loaded(NamedTuple):
    context: ssl.SSLContext
    not_before: float
    not_after: float

    def is_valid(self) -> bool:
        return self.not_before <= time.time() <= self.not_after


class TLSFiles:
    """Takes three paths, any of which may be empty. Raises OSError or ValueError if a file cannot be used."""

    def __init__(self, ca_file: str, cert_file: str, key_file: str) -> None:
        self._files = ca_file, cert_file, key_file
        self._changed_at = self._change_times()
        self._in_use = self._newest = self._load()

    def context(self) -> ssl.SSLContext:
        """Return the newest usable context. While a renewal is half written or not valid yet, return the old one."""
        with suppress(OSError, ValueError):
            changed_at = self._change_times()
            if changed_at != self._changed_at:
                self._newest = self._load()
                self._changed_at = changed_at
        if self._newest.is_valid() or not self._in_use.is_valid():
            self._in_use = self._newest
        return self._in_use.context

    def _change_times(self) -> list[int]:
        return [os.stat(file).st_mtime_ns for file in self._files if file]

    def _load(self) -> Loaded:
        ca_file, cert_file, key_file = self._files
        authorities = b"".join(_certificates(ca_file)) if ca_file else b""
        # Only OpenSSL can read a TRUSTED CERTIFICATE block. It also reports a file without certificates.
        needs_openssl = ca_file and (not authorities or b"TRUSTED CERTIFICATE" in Path(ca_file).read_bytes())
        context = ssl.create_default_context(cafile=ca_file if needs_openssl else None, cadata=authorities or None)
        if not (cert_file or key_file):
            return Loaded(context, 0, float("inf"))
        context.load_cert_chain(cert_file, key_file or None)
        dates = [found.groups() for der in _certificates(cert_file) if (found := VALIDITY.search(der))]
        not_before = max((_timestamp(start) for start, _ in dates), default=0)
        return Loaded(context, not_before, _timestamp(dates[0][1]) if dates else float("inf"))


def _certificates(path: str) -> list[bytes]:
    """Return a file's certificates as DER. OpenSSL silently skips some blocks of files that were joined."""
    # PEM is ASCII. Dropping all other bytes removes byte order marks, and turns UTF-16 into ASCII.
    text = re.sub(rb"[^\x01-\x7e]", b"", Path(path).read_bytes()).replace(b"\r", b"\n")
    text = re.sub(rb"(?m)^[ \t]*#.*", b"", text)
    blocks = BLOCK.findall(text)
    if len(ANY_BOUNDARY.findall(text)) != 2 * len(blocks):
        raise ValueError(f"a PEM block in {path} is damaged or cut short")
    return [base64.b64decode(b"".join(body.split()), validate=True) for kind, body in blocks if kind == b"CERTIFICATE"]


def _timestamp(digits: bytes) -> float:
    text = digits.decode()
    if len(text) == 12:
        text = ("19" if text >= "50" else "20") + text
    return datetime.strptime(text, "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
