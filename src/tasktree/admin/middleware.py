"""What is done to every request and answer: the Host check, the path prefix, and the security headers."""

from __future__ import annotations

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tasktree.admin.address import Hosts
from tasktree.settings.model import Admin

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


class Middleware:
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
