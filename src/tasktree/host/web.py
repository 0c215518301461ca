"""How tasktree makes HTTP requests: with the system's certificate authorities and proxy variables."""

from __future__ import annotations

import os
import ssl
from typing import Any, TypeVar

import httpx

from tasktree.errors import TasktreeError

_Client = TypeVar("_Client", httpx.Client, httpx.AsyncClient)


class ProxySettingError(TasktreeError):
    """A proxy variable that cannot be used."""


def http_client(kind: type[_Client], **options: Any) -> _Client:
    """A client that trusts the system's authorities. httpx's own list lacks a company's private one."""
    try:
        return kind(verify=ssl.create_default_context(), **options)
    except (ValueError, ImportError, httpx.InvalidURL):  # Their messages may quote the proxy's password.
        names = sorted(
            name for name, value in os.environ.items() if value and name.lower().endswith("_proxy")
        )
        raise ProxySettingError(
            f"the proxy settings in {', '.join(f'${name}' for name in names)} cannot be used; write a proxy as "
            "http://host:port, and NO_PROXY as host names with commas between them"
        ) from None
