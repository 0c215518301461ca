"""The two kinds of guarded route: pages, for a session, and calls, for a token.

A viewer may use every GET, and an operator everything. A starter may use only the calls that say so.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin import bodies
from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import PAGES, AdminRequest, ChangeMade
from tasktree.admin.sessions import Session, TooManyAttemptsError, same
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.site import StoreError
from tasktree.site.access import tokens
from tasktree.site.access.callers import UsageError
from tasktree.site.access.sessions import SentForm
from tasktree.site.access.tokens import AccessRole
from tasktree.site.runs.jobs import UnknownJobError
from tasktree.site.runs.work_items import UnknownItemError
from tasktree.site.search import SearchError
from tasktree.tasks.catalog import UnknownScheduleError
from tasktree.tasks.saved import ScheduleError
from tasktree.text.timewords import when

Handler = Callable[[AdminRequest], Response]

_STATUSES = (
    (SearchError | ScheduleError | UsageError, 400),
    (UnknownJobError | UnknownScheduleError | UnknownItemError, 404),
    (TooManyAttemptsError, 429),
    (StoreError, 503),
)
_REPETITION_PATIENCE = 30.0


def page(path: str, handler: Handler, method: str = "GET") -> Route:
    async def endpoint(http: Request) -> Response:
        request = AdminRequest.of(http)
        session = await admit(request)
        if session is None and method == "GET":
            return RedirectResponse(request.url("/login", back=request.here()), 303)
        if session is None:
            return RedirectResponse(request.url("/login", back=request.back(), dropped=1), 303)
        if method == "GET":
            return await run_in_threadpool(_answer, handler, request)
        if not request.may_change:
            raise RefusalError(403, "Nothing was changed: you are a viewer here, and that needs an operator.")
        # With JavaScript, the page has asked this already and removed the field.
        if question := request.form.pop("ask", ""):
            return await run_in_threadpool(request.ask, question, "Yes")
        return await run_in_threadpool(_act_once, handler, request, session)

    return Route(f"{PAGES}/{path}", endpoint, methods=[method])


class ApiRoute(Route):
    """A route for a token, which also has all that its OpenAPI description says.

    Cookies are ignored here, so another site's page cannot make a call.
    """

    def __init__(
        self,
        address: str,
        handler: Handler,
        summary: str,
        answer: Any,
        arguments: tuple[str, ...] | None = (),
        *,
        body: Any = None,
        headers: tuple[str, ...] = (),
        starters: bool = False,
    ) -> None:
        """`address` is the method and the path. `answer` and `body` are types from `shapes`, or `str` for text.

        It takes only `arguments`; with None, the handler checks them. With `starters` that role may call it too, and
        the handler must first pass all that it will touch to `request.check_only` or `request.check_started`.
        """
        self.method, path = address.split()
        self.summary, self.answer, self.body = summary, answer, body
        self.arguments, self.headers = arguments, headers
        self.roles = {
            AccessRole.OPERATOR,
            *([AccessRole.VIEWER] if self.method == "GET" else []),
            *([AccessRole.STARTER] if starters else []),
        }
        self._handler = handler
        super().__init__(path, self._endpoint, methods=[self.method])

    async def _endpoint(self, http: Request) -> Response:
        request = AdminRequest.of(http)
        if (role := await run_in_threadpool(_role_of_caller, request)) not in self.roles:
            raise RefusalError(403, f"That token is a {role}'s, and may not make this call.")
        form = [] if self.body else await bodies.read(http)
        if self.arguments is not None:
            given = bodies.decode(http.scope["query_string"]) + form
            bodies.check(given, self.arguments, changes=self.method != "GET")
        request.form = dict(form)
        if self.body:
            request.body = await bodies.read_json(http, self.body)
        return await run_in_threadpool(_answer, self._handler, request)


class ApiRoutes(list[ApiRoute]):
    def add(self, address: str, *about: Any, **more: Any) -> Callable[[Handler], Handler]:
        """A decorator that makes a route of a handler. The further arguments are passed to `ApiRoute`."""

        def added(handler: Handler) -> Handler:
            self.append(ApiRoute(address, handler, *about, **more))
            return handler

        return added


def _role_of_caller(request: AdminRequest) -> AccessRole:
    request.cache.follow_config()
    scheme, _, secret = request.http.headers.get("authorization", "").partition(" ")
    secret = secret.strip() if scheme.lower() == "bearer" else ""
    if same(secret, request.shared.token):
        return AccessRole.OPERATOR
    if (token := tokens.find(request.site, secret)) is None:
        raise RefusalError(
            401,
            "Send `Authorization: Bearer` with a token from `tasktree token create`, "
            "or the server's $TASKTREE_ADMIN_TOKEN.",
        )
    if token.expires and tokens.has_expired(token):
        moment = when(token.expires, request.site.settings.time_zone)
        raise RefusalError(401, f"The token {token.name} expired at {moment}.")
    request.token = token
    return AccessRole(token.role)


async def admit(request: AdminRequest) -> Session | None:
    """The request's session, if it has one. A POST without that session's CSRF token is refused."""
    session = await run_in_threadpool(request.find_session)
    if request.http.method == "POST":
        request.form = dict(await bodies.read(request.http))
        if session and not same(request.form.get("csrf", ""), session.csrf):
            raise RefusalError(
                403, "Nothing was changed: that page is from an earlier login. Go back and try again."
            )
    return session


def status_of(error: TasktreeError) -> int:
    if isinstance(error, RefusalError):
        return error.status
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 409)


def _act_once(handler: Handler, request: AdminRequest, session: Session) -> Response:
    """A form that is sent twice from one loading of a page acts once, on whichever servers it arrives."""
    stored, form = request.shared.sessions.stored, (session.record.digest, request.fingerprint())
    deadline = clock.monotonic() + _REPETITION_PATIENCE
    while (sent := stored.begin_form(*form)) and sent.location is None:
        if clock.monotonic() > deadline:
            raise TasktreeError(
                "That form was already sent, and has no answer yet. The audit shows what was done."
            )
        time.sleep(0.2)
    if sent is None:
        try:
            response = _answer(handler, request)
            if not isinstance(response, ChangeMade):
                return response
            sent = SentForm(response.notice, response.headers["location"])
        finally:
            stored.end_form(*form, sent if request.form.get("page_id") else None)
    stored.change(session.record.digest, notice=sent.notice)
    return RedirectResponse(sent.location or request.back(), 303)


def _answer(handler: Handler, request: AdminRequest) -> Response:
    try:
        return handler(request)
    finally:
        if request.http.method not in ("GET", "HEAD"):
            request.cache.expire()
