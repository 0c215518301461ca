"""The two kinds of guarded route: pages, for a session, and calls, for the token."""

from __future__ import annotations

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin.request import PAGES, AdminRequest, RefusalError, json_answer
from tasktree.admin.sessions import TooManyAttemptsError, same
from tasktree.errors import TasktreeError
from tasktree.site.jobs import UnknownJobError
from tasktree.store.database import StoreError
from tasktree.tasks.catalog import UnknownScheduleError

Handler = Callable[[AdminRequest], Response]

_STATUSES = ((UnknownJobError | UnknownScheduleError, 404), (TooManyAttemptsError, 429), (StoreError, 503))


def page(path: str, handler: Handler, method: str = "GET") -> Route:
    async def endpoint(http: Request) -> Response:
        request = AdminRequest.of(http)
        if not await admit(request):
            wanted = request.here() if method == "GET" else None
            return RedirectResponse(request.url("/login", back=wanted), 303)
        return await run_in_threadpool(_answer, handler, request)

    return Route(f"{PAGES}/{path}", endpoint, methods=[method])


def call(path: str, handler: Handler, method: str = "GET") -> Route:
    """Cookies count for nothing here, so another site's page has nothing to ride on."""

    async def endpoint(http: Request) -> Response:
        request = AdminRequest.of(http)
        if not request.shared.sessions.accepts(http.headers.get("authorization", "")):
            message = "Send `Authorization: Bearer` with the server's $TASKTREE_ADMIN_TOKEN."
            return json_answer({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        await request.read_form()
        return await run_in_threadpool(_answer, handler, request)

    return Route(path, endpoint, methods=[method])


async def admit(request: AdminRequest) -> bool:
    """Whether it has a session. A POST without that session's CSRF token is refused."""
    request.session = request.shared.sessions.session(request.http.cookies.get(request.shared.cookie, ""))
    if request.session and request.http.method == "POST":
        await request.read_form()
        if not same(request.form.get("csrf", ""), request.session.csrf):
            raise RefusalError(403, "That form is not from this session; load the page again and retry.")
    return request.session is not None


def status_of(error: TasktreeError) -> int:
    if isinstance(error, RefusalError):
        return error.status
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 409)


def _answer(handler: Handler, request: AdminRequest) -> Response:
    request.cache.follow_config()
    return handler(request)
