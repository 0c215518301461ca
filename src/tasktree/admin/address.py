"""Where the pages listen, under which names they answer, and what is done to every request."""

from __future__ import annotations

import ipaddress
import os
import re
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tasktree.errors import TasktreeError
from tasktree.settings.model import Admin

_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::\d*)?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
}
_SITECORE_JOBS = "/sitecore/admin/jobs.aspx"
_WRONG_HOST = "This host name is not served. To serve it, add it to admin.allowed_hosts in the config.\n"


class ListenError(TasktreeError):
    pass


def listen(admin: Admin) -> socket.socket:
    host = admin.host.strip("[]")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, admin.port), family=family)
    except (OSError, TypeError) as error:  # The TypeError is for a name that cannot be encoded.
        number = error.errno if isinstance(error, OSError) else None
        cause = os.strerror(number) if number and number > 0 else "no such address"
        raise ListenError(
            f"The admin pages cannot listen on {admin.host}:{admin.port}: {cause}; choose another host or port."
        ) from None
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def origin_of(listener: socket.socket) -> str:
    """The address at which a browser on this machine reaches the listener."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Hosts:
    """The Host headers to answer. Any other may be a stranger's domain that was pointed at this machine."""

    def __init__(self, admin: Admin) -> None:
        self._public = not _is_loopback(admin.host.strip("[]"))
        own = [socket.gethostname()] if self._public else []
        given = ("localhost", admin.host, admin.url or "", *own, *admin.allowed_hosts)
        self._names = {_name_in(each.split("://")[-1].partition("/")[0]) for each in given} - {None}

    def __contains__(self, header: str) -> bool:
        name = _name_in(header)
        if name is None:
            return False
        return name in self._names or _is_loopback(name) or (self._public and _address(name) is not None)


def _name_in(header: str) -> str | None:
    match = _HOST_HEADER.fullmatch(header.lower())
    return (match[1] or match[2]).rstrip(".") if match else None


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _address(name)
    return address.is_loopback if address else name == "localhost"


class Middleware:
    """What is done to every request and answer: the Host check, the path prefix, and the security headers."""

    def __init__(self, app: ASGIApp, admin: Admin) -> None:
        self._app = app
        self._hosts = Hosts(admin)
        self._prefix = admin.prefix

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if f"{path}/".startswith(f"{self._prefix}/"):  # Some proxies take the prefix off, and some do not.
            path = path.removeprefix(self._prefix)
        if path.lower().rstrip("/") == _SITECORE_JOBS:  # IIS ignores case, so bookmarks have any.
            path = _SITECORE_JOBS

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Cache-Control"] = "no-cache" if path.startswith("/static/") else "no-store"
            await send(message)

        known = Headers(scope=scope).get("host", "") in self._hosts
        app = self._app if known else PlainTextResponse(_WRONG_HOST, 400)
        await app({**scope, "path": path.rstrip("/") or "/"}, receive, send_with_headers)
