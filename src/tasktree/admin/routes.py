"""The two kinds of guarded route: pages, for a session, and calls, for the token."""

from __future__ import annotations

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin import bodies
from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import PAGES, AdminRequest, Done, json_answer
from tasktree.admin.sessions import Session, TooManyAttemptsError, same
from tasktree.errors import TasktreeError
from tasktree.site import StoreError
from tasktree.site.jobs import UnknownJobError
from tasktree.site.search import SearchError
from tasktree.site.work_items import UnknownItemError
from tasktree.tasks.catalog import UnknownScheduleError

Handler = Callable[[AdminRequest], Response]

_STATUSES = (
    (SearchError, 400),
    (UnknownJobError | UnknownScheduleError | UnknownItemError, 404),
    (TooManyAttemptsError, 429),
    (StoreError, 503),
)
_FORMS_REMEMBERED = 100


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
        if question := request.form.pop("ask", ""):  # The script asks this itself, and takes it out.
            return await run_in_threadpool(request.ask, question, "Yes")
        return await _act_once(handler, request, session)

    return Route(f"{PAGES}/{path}", endpoint, methods=[method])


def call(path: str, handler: Handler, method: str = "GET", arguments: tuple[str, ...] = ()) -> Route:
    """Cookies are ignored here, so another site's page cannot make a call. A POST takes only `arguments`."""

    async def endpoint(http: Request) -> Response:
        request = AdminRequest.of(http)
        if not request.shared.sessions.accepts(http.headers.get("authorization", "")):
            message = "Send `Authorization: Bearer` with the server's $TASKTREE_ADMIN_TOKEN."
            return json_answer({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        body = await bodies.read(http)
        if method == "POST":
            bodies.check(bodies.decode(http.scope["query_string"]) + body, arguments)
        request.form = dict(body)
        return await run_in_threadpool(_answer, handler, request)

    return Route(path, endpoint, methods=[method])


async def admit(request: AdminRequest) -> Session | None:
    """Its session, if it has one. A POST without that session's CSRF token is refused."""
    session = request.shared.sessions.session(request.http.cookies.get(request.shared.cookie, ""))
    request.session = session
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


async def _act_once(handler: Handler, request: AdminRequest, session: Session) -> Response:
    """A form that is sent twice from one loading of a page acts once, and both get the same answer."""
    form = request.fingerprint()
    async with session.acting:
        if form not in session.done:
            response = await run_in_threadpool(_answer, handler, request)
            if not isinstance(response, Done):
                return response
            session.done[form] = response.notice, response.headers["location"]
        session.notice, location = session.done[form]
        if not request.form.get("page_id"):
            del session.done[form]
        elif len(session.done) > _FORMS_REMEMBERED:
            del session.done[next(iter(session.done))]
    return RedirectResponse(location, 303)


def _answer(handler: Handler, request: AdminRequest) -> Response:
    request.cache.follow_config()
    try:
        return handler(request)
    finally:
        if request.http.method == "POST":
            request.cache.expire()
