"""What run.py tells a suite's process. Importing this also keeps the process off the network."""

import os
import socket
from pathlib import Path
from typing import Any

ON_SOJOURN = os.environ["OUTSIDE_STORE"] == "sojourn"
SOJOURN = {"URL": os.environ["OUTSIDE_SOJOURN_URL"], "API_KEY": "dev"}
POSTGRES = os.environ["OUTSIDE_POSTGRES"]
RESULTS = Path(os.environ["OUTSIDE_RESULTS"])

_getaddrinfo = socket.getaddrinfo


def _only_sojourn(host: str, port: Any, *args: Any, **kwargs: Any) -> Any:
    """Some tests of social providers would call the real provider, and their results would depend on it."""
    if f"http://{host}:{port}" != SOJOURN["URL"]:
        raise socket.gaierror(socket.EAI_NONAME, f"The tests may not connect to {host}")
    return _getaddrinfo(host, port, *args, **kwargs)


socket.getaddrinfo = _only_sojourn
