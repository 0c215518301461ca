"""One request as a handler sees it, and the ways to answer."""

from __future__ import annotations

import contextlib
import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from tasktree import clock
from tasktree.admin.rendering import TEMPLATES
from tasktree.admin.sessions import Session, Sessions
from tasktree.errors import TasktreeError
from tasktree.site.cache import SiteCache
from tasktree.store.database import StoreError

PAGES = "/sitecore/admin"
_LARGEST_BODY = 64 * 1024
_LARGEST_NUMBER = 10**15


class RefusalError(TasktreeError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class Shared:
    """What all requests share."""

    cache: SiteCache
    sessions: Sessions
    prefix: str
    cookie: str


@dataclass(slots=True)
class AdminRequest:
    http: Request
    shared: Shared
    query: dict[str, str]
    form: dict[str, str] = field(default_factory=dict)
    session: Session | None = None

    @classmethod
    def of(cls, http: Request) -> AdminRequest:
        return cls(http, http.app.state.shared, _pairs(http.scope["query_string"]))

    async def read_form(self) -> None:
        """The body, as a form or as a JSON object."""
        body = b""
        async for part in self.http.stream():
            if len(body := body + part) > _LARGEST_BODY:
                raise RefusalError(413, f"The request is larger than the limit of {_LARGEST_BODY >> 10} KiB.")
        if not body.lstrip().startswith(b"{"):
            self.form = _pairs(body)
            return
        try:
            self.form = {name: str(value) for name, value in json.loads(body).items() if value is not None}
        except (ValueError, RecursionError) as error:
            raise RefusalError(400, f"The body is not JSON: {error}") from None

    @property
    def cache(self) -> SiteCache:
        return self.shared.cache

    @property
    def client(self) -> str:
        return self.http.client.host if self.http.client else "an unknown address"

    @property
    def who(self) -> str:
        """For the record of who did what."""
        return f"{self.session.name if self.session else 'API'} at {self.client}"

    def __getitem__(self, name: str) -> str:
        """An argument from the path, the body or the query; empty if it is not given."""
        given: dict[str, str] = self.query | self.form | self.http.path_params
        return given.get(name, "").replace("\0", "")

    def needed(self, name: str) -> str:
        if not self[name].strip():
            raise RefusalError(400, f"`{name}` is missing; give it in the query or the body.")
        return self[name]

    def number(self, name: str, default: int = 0, most: int = _LARGEST_NUMBER) -> int:
        text = self[name] or str(default)
        if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
            raise RefusalError(400, f"`{name}` is {text[:40]!r}; use a whole number from 0 to {most:,}.")
        return int(text)

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """One of them, or empty."""
        if self[name] and self[name] not in choices:
            raise RefusalError(400, f"`{name}` is {self[name][:40]!r}; use one of {', '.join(choices)}.")
        return self[name]

    def url(self, page: str, /, **query: object) -> str:
        """Of a page, or with a leading slash of anything else. Empty arguments are left out."""
        path = page if page.startswith("/") else f"{PAGES}/{page}"
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return self.shared.prefix + path + (f"?{urlencode(given, errors='surrogateescape')}" if given else "")

    def here(self, **changes: object) -> str:
        """The page that was asked for, with other arguments."""
        return self.url(self.http.scope["path"], **self.query | changes)

    def back(self) -> str:
        """The page that the request says it came from, if that is one of ours."""
        back = self["back"]
        is_ours = back.startswith(f"{self.shared.prefix}{PAGES}/") and back.isascii() and "/.." not in back
        return back if is_ours else self.url("jobs")

    def page(self, template: str, status_code: int = 200, /, **values: Any) -> Response:
        notice, agent_is_up = None, True
        if self.session:
            if "x-refresh" not in self.http.headers:  # Another tab's refresh must not take it.
                notice, self.session.notice = self.session.notice, None
            with contextlib.suppress(StoreError):  # The page that reports this needs drawing too.
                agent_is_up = self.cache.site.agent_is_up()
        settings = self.cache.site.settings
        common = {"request": self, "url": self.url, "settings": settings, "zone": settings.time_zone}
        common |= {"now": clock.now(), "notice": notice, "agent_is_up": agent_is_up}
        common["this_page"] = self.here() if self.http.method == "GET" else self.back()
        return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(common | values), status_code)

    def done(self, notice: str, to: str | None = None) -> Response:
        """After a change: on to a page, which says what happened."""
        if self.session:
            self.session.notice = notice
        return RedirectResponse(to or self.back(), 303)


def json_answer(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, since a file's name may hold bytes that UTF-8 cannot."""
    return Response(json.dumps(value), status, headers, "application/json")


def _pairs(encoded: bytes) -> dict[str, str]:
    text = encoded.decode(errors="surrogateescape")
    return dict(parse_qsl(text, keep_blank_values=True, errors="surrogateescape"))
