"""The two kinds of guarded route: pages, for a session, and calls, for the token."""

from __future__ import annotations

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin.gate import TooManyAttemptsError, same
from tasktree.admin.visit import PAGES, RefusalError, Visit, json_answer
from tasktree.errors import TasktreeError
from tasktree.site.jobs import UnknownJobError
from tasktree.store.database import StoreError
from tasktree.tasks.catalog import UnknownScheduleError

Handler = Callable[[Visit], Response]

_STATUSES = ((UnknownJobError | UnknownScheduleError, 404), (TooManyAttemptsError, 429), (StoreError, 503))


def page(path: str, handler: Handler, method: str = "GET") -> Route:
    async def endpoint(request: Request) -> Response:
        visit = Visit.of(request)
        if not await admit(visit):
            wanted = visit.here() if method == "GET" else None
            return RedirectResponse(visit.url("/login", back=wanted), 303)
        return await run_in_threadpool(_answer, handler, visit)

    return Route(f"{PAGES}/{path}", endpoint, methods=[method])


def call(path: str, handler: Handler, method: str = "GET") -> Route:
    """Cookies count for nothing here, so another site's page has nothing to ride on."""

    async def endpoint(request: Request) -> Response:
        visit = Visit.of(request)
        if not visit.portal.gate.accepts(request.headers.get("authorization", "")):
            message = "Send `Authorization: Bearer` with the server's $TASKTREE_ADMIN_TOKEN."
            return json_answer({"error": message}, 401, {"WWW-Authenticate": "Bearer"})
        await visit.read_form()
        return await run_in_threadpool(_answer, handler, visit)

    return Route(path, endpoint, methods=[method])


async def admit(visit: Visit) -> bool:
    """Whether it has a session. A POST without that session's CSRF token is refused."""
    visit.session = visit.portal.gate.session(visit.request.cookies.get(visit.portal.cookie, ""))
    if visit.session and visit.request.method == "POST":
        await visit.read_form()
        if not same(visit.form.get("csrf", ""), visit.session.csrf):
            raise RefusalError(403, "That form is not from this session; load the page again and retry.")
    return visit.session is not None


def status_of(error: TasktreeError) -> int:
    if isinstance(error, RefusalError):
        return error.status
    return next((status for kind, status in _STATUSES if isinstance(error, kind)), 409)


def _answer(handler: Handler, visit: Visit) -> Response:
    visit.live.follow_config()
    return handler(visit)
