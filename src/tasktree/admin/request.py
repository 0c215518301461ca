"""One request as a handler sees it, and the ways to answer."""

from __future__ import annotations

import contextlib
import hashlib
import json
import secrets
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from tasktree.admin import bodies
from tasktree.admin.bodies import RefusalError
from tasktree.admin.rendering import TEMPLATES
from tasktree.admin.sessions import PasswordCheck, Session, Sessions
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.recurrence import RecurrenceError, read_moment
from tasktree.recurrence.typed_moments import read_period
from tasktree.settings.model import Admin, Oidc
from tasktree.site import Site, StoreError
from tasktree.site.access import tokens
from tasktree.site.access.tokens import AccessRole, TokenRecord
from tasktree.site.cache import SiteCache
from tasktree.site.health import servers
from tasktree.site.owed import report
from tasktree.site.runs import job_lists, jobs
from tasktree.site.search import Search
from tasktree.site.tree import schedules, switching
from tasktree.tasks.naming import UnknownScheduleError
from tasktree.tasks.schedule import Schedule

PAGES = "/sitecore/admin"
HOME = "overview"
STATUSES = tuple(status.value for status in schedules.ScheduleStatus)
_LARGEST_NUMBER = 10**15


class ChangeMade(RedirectResponse):
    """The answer to a change that was made: the page to go on to, and what it should say."""

    def __init__(self, notice: str, to: str) -> None:
        super().__init__(to, 303)
        self.notice = notice


@dataclass(frozen=True, slots=True)
class ServerState:
    """What all requests share."""

    cache: SiteCache
    sessions: Sessions
    password: PasswordCheck
    token: str = field(repr=False)
    """$TASKTREE_ADMIN_TOKEN."""
    prefix: str
    cookie: str


@dataclass(slots=True)
class AdminRequest:
    http: Request
    shared: ServerState
    query: dict[str, str]
    form: dict[str, str] = field(default_factory=dict)
    body: Any = None
    """The JSON body of a call, as its type from `shapes`."""
    session: Session | None = None
    token: TokenRecord | None = None
    """The named token of a call."""

    @classmethod
    def of(cls, http: Request) -> AdminRequest:
        """The same object each time for one request, so that an error page still knows the form."""
        if not hasattr(http.state, "request"):
            query = dict(bodies.decode(http.scope["query_string"]))
            http.state.request = cls(http, http.app.state.shared, query)
        request: AdminRequest = http.state.request
        return request

    @property
    def site(self) -> Site:
        """For the store and the settings. For schedules, use `cache.reading()`."""
        return self.cache.site

    @property
    def is_refresh(self) -> bool:
        """Whether the script of an open page sent it. The header holds that page's id."""
        return "x-refresh" in self.http.headers

    @property
    def action(self) -> str:
        """The last part of the path, such as `enable`, for a handler that serves several routes."""
        # A route also matches its path with a line break at the end.
        return str(self.http.scope["path"]).rpartition("/")[2].removesuffix("\n")

    @property
    def cache(self) -> SiteCache:
        return self.shared.cache

    @property
    def client(self) -> str:
        return self.http.client.host if self.http.client else "an unknown address"

    @property
    def admin(self) -> Admin:
        return self.site.settings.admin or Admin()

    @property
    def oidc(self) -> Oidc | None:
        return self.admin.oidc

    @property
    def uses_link(self) -> bool:
        """Whether the one-time link is the way in, as it is where there is no other."""
        return not (self.shared.password.has_password or self.oidc)

    def find_session(self) -> Session | None:
        self.cache.follow_config()
        self.session = self.shared.sessions.find(self.oidc, self.http.cookies.get(self.shared.cookie, ""))
        return self.session

    @property
    def may_change(self) -> bool:
        return self.session is not None and self.session.role is AccessRole.OPERATOR

    @property
    def who(self) -> str:
        """The caller's name for the audit."""
        if self.session:
            doubt = "" if self.session.is_verified else " (name not verified)"
            return f"{self.session.record.name} at {self.client}{doubt}"
        return f"{f'token {self.token.name}' if self.token else 'API'} at {self.client}"

    def check_only(self, site: Site, target: Schedule | str | None) -> None:
        """Refuse a token whose `--only` leaves out the target; `tokens.reaches` says what that may be.

        None is for a name that was not found: such a token is not told which other names exist.
        """
        token = self.token
        if token and token.only and (target is None or not tokens.reaches(site, token, target)):
            raise RefusalError(403, f"The token {token.name} is only for {', '.join(token.only)}.")

    def allowed_schedule(self, site: Site, name: str) -> Schedule:
        """The schedule of this name, if the token may use it."""
        try:
            schedule = site.catalog.find(name)
        except UnknownScheduleError:
            self.check_only(site, None)
            raise
        self.check_only(site, schedule)
        return schedule

    def check_started(self, handle: str) -> None:
        """Refuse a starter that did not start this job."""
        token = self.token
        if token and token.role == AccessRole.STARTER and not tokens.has_started(self.site, token, handle):
            raise RefusalError(403, f"The token {token.name} may read only the jobs that it started.")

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

    def flag(self, name: str) -> bool:
        if (text := self[name].lower()) not in ("", "true", "1", "false", "0"):
            raise RefusalError(400, f"`{name}` is {text[:40]!r}; use true or false.")
        return text in ("true", "1")

    def choice(self, name: str, choices: tuple[str, ...]) -> str:
        """One of them, or empty."""
        if self[name] and self[name] not in choices:
            raise RefusalError(400, f"`{name}` is {self[name][:40]!r}; use one of {', '.join(choices)}.")
        return self[name]

    def moment(self, name: str, zone: ZoneInfo, *, end: bool = False) -> int | None:
        """A time as the command line takes it. As the `end` of a range, a day is its last second."""
        try:
            return read_moment(self[name], zone, clock.now(), end=end) if self[name].strip() else None
        except RecurrenceError as error:
            raise RefusalError(400, f"{name.capitalize()}: {error}") from None

    def job_filter(self) -> job_lists.JobFilter:
        series, zone = None, self.site.settings.time_zone
        for name in ("since", "until"):  # One at a time, so that a refusal names the one that is wrong.
            self.moment(name, zone)
        since, until = read_period(self["since"], self["until"], zone, clock.now())
        if self["schedule"]:
            with self.cache.reading() as site:
                series = jobs.series_named(site, self["schedule"])
        return job_lists.JobFilter(
            matches=job_lists.matcher(self.site, self["q"]),
            server=self["server"].strip(),
            outcomes=job_lists.outcomes_named(self.choice("outcome", job_lists.OUTCOMES)),
            series=series,
            since=since,
            until=until,
        )

    def period(self) -> report.Period:
        try:
            return report.period_of(self.site, self["since"], self["until"])
        except TasktreeError as error:
            raise RefusalError(400, str(error)) from None

    def disabled_until(self) -> int | None:
        try:
            return switching.read_until(self.site, self["until"]) if self["until"] else None
        except TasktreeError as error:
            raise RefusalError(400, f"Nothing was disabled. {error}") from None

    def chosen_schedules(self, site: Site) -> list[Schedule]:
        """Those in `folder` that `q` fits, in the order of the tree, a folder's own before its subfolders'."""
        folder, search = self["folder"], Search(self["q"])
        found = site.listing.below(folder) if folder else site.listing.in_order
        return list(filter(search.finds_schedule, found) if search.words else found)

    def fingerprint(self) -> str:
        """Equal for two requests with the same address and form."""
        return _digest([self.http.scope["path"], self.query, self.form])

    def url(self, page: str, /, **query: object) -> str:
        """The address of a page or, with a leading slash, of any other path. Empty arguments are left out."""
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
        return back if is_ours else self.url(HOME)

    def page(self, template: str, status_code: int = 200, /, **values: Any) -> Response:
        notice = warning = available = None
        if self.session:
            kept = self.session.record
            # A refresh does not show the message, or another open tab could use it up.
            if (kept.notice or kept.warning) and not self.is_refresh:
                notice, warning = kept.notice, kept.warning
                self.shared.sessions.stored.change(kept.digest, notice=None, warning=None)
            # The error page for a store that is away is drawn here too.
            with contextlib.suppress(StoreError):
                available = servers.current_availability(self.site)
        common = {
            "request": self,
            "url": self.url,
            "home": self.url(HOME),
            "settings": self.site.settings,
            "zone": self.site.settings.time_zone,
            "now": clock.now(),
            "notice": notice,
            "warning": warning,
            "available": available,
            "this_page": self.here() if self.http.method == "GET" else self.back(),
            # Its forms carry this, so that one sent twice is recognised. A refresh keeps it.
            "page_id": self.http.headers.get("x-refresh") or secrets.token_urlsafe(9),
        }
        return HTMLResponse(TEMPLATES.get_template(f"{template}.html").render(common | values), status_code)

    def ask(self, question: str, button: str) -> Response:
        """A page with the question, whose button sends this form again with the answer."""
        fields = {name: value for name, value in self.form.items() if name not in ("csrf", "page_id", "back")}
        return self.page(
            "confirm", question=question, button=button, fields=fields | {"confirmed": _digest(question)}
        )

    def has_confirmed(self, question: str) -> bool:
        """Whether this very question was answered. If its facts have changed since, it is a new one."""
        return self.form.get("confirmed") == _digest(question)

    def done(self, notice: str, to: str | None = None) -> Response:
        return ChangeMade(notice, to or self.back())


def json_answer(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, since a file's name may hold bytes that UTF-8 cannot."""
    return Response(json.dumps(value), status, headers, "application/json")


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
