"""Puts the routes together and serves them."""

from __future__ import annotations

import asyncio
import importlib.util
import logging
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from tasktree.admin import api, login, metrics, openapi
from tasktree.admin.address import Middleware, origin_of
from tasktree.admin.pages import forecast, jobs, operations, overview, report, schedule, schedules, work
from tasktree.admin.request import HOME, PAGES, AdminRequest, ServerState, json_answer
from tasktree.admin.routes import status_of
from tasktree.admin.sessions import PasswordCheck, Sessions
from tasktree.admin.supervisor import Credentials
from tasktree.errors import TasktreeError
from tasktree.settings import Settings
from tasktree.settings.model import Admin
from tasktree.site.access.sessions import StoredSessions
from tasktree.site.cache import SiteCache

_HEALTH_PATIENCE = 3.0

log = logging.getLogger("tasktree")


def serve(
    settings: Settings,
    admin: Admin,
    listener: socket.socket,
    credentials: Credentials,
    announce: Callable[[str], object],
    agent_pid: int | None = None,
) -> None:
    """Until SIGTERM or Ctrl-C. `announce` is given the line with the link."""
    root = origin_of(listener) + admin.prefix
    password = PasswordCheck(
        credentials.password, lambda code: announce(f"Admin pages (one-time link): {root}/login?token={code}")
    )
    cache, stored = SiteCache(settings, agent_pid), StoredSessions(settings)
    # Browsers share cookies between the ports of a host, and two sites must not log each other out.
    cookie = f"tasktree_{stored.site_number():x}"
    sessions = Sessions(stored, credentials.password)
    config = uvicorn.Config(
        _application(ServerState(cache, sessions, password, credentials.token, admin.prefix, cookie), admin),
        log_config=None,
        log_level=logging.ERROR,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    logging.getLogger("uvicorn").handlers = log.handlers
    server = uvicorn.Server(config)
    for number in (signal.SIGTERM, signal.SIGINT):  # Uvicorn raises them again once it has stopped.
        signal.signal(number, server.handle_exit)
    if admin.oidc and not importlib.util.find_spec("authlib"):
        log.warning("%s", login.NEEDS_EXTRA)
    if password.has_password or admin.oidc:
        announce(f"Admin pages: {root}{PAGES}/{HOME}")
    else:
        password.offer_link()
    server.run([listener])


def all_routes() -> list[BaseRoute]:
    calls = [*api.ROUTES, metrics.route()]
    return [
        *(_redirect(path, HOME) for path in ("/", "/sitecore", PAGES)),
        _redirect(f"{PAGES}/jobs.aspx", "jobs"),
        Route("/healthz", _health),
        Mount("/static", StaticFiles(packages=[("tasktree.admin", "static")])),
        *login.ROUTES,
        *overview.ROUTES,
        *report.ROUTES,
        *jobs.routes(),
        *schedules.ROUTES,
        *schedule.ROUTES,
        *operations.ROUTES,
        *forecast.routes(),
        *work.ROUTES,
        *calls,
        openapi.route(calls),
    ]


def _application(shared: ServerState, admin: Admin) -> ASGIApp:
    app = Starlette(
        routes=all_routes(),
        exception_handlers=dict.fromkeys((TasktreeError, HTTPException, ClientDisconnect, 500), _failure),
    )
    app.router.redirect_slashes = False
    app.state.shared = shared
    return Middleware(app, admin)


def _redirect(path: str, page: str) -> Route:
    async def endpoint(http: Request) -> Response:
        request = AdminRequest.of(http)
        return RedirectResponse(request.url(page, **request.query), 303)

    return Route(path, endpoint)


async def _health(http: Request) -> Response:
    # `/healthz`. It does not use the pages' threads, which may all be waiting for the store.
    check = asyncio.to_thread(AdminRequest.of(http).cache.healthy)
    try:
        healthy = await asyncio.wait_for(check, _HEALTH_PATIENCE)
    except TimeoutError:
        healthy = False
    # Only on request, since a liveness probe that failed for a failed job would have the agent restarted.
    if healthy and "trouble" in http.query_params:
        kinds = await asyncio.to_thread(AdminRequest.of(http).cache.kinds_of_trouble)
        if kinds:
            return PlainTextResponse(f"trouble: {' '.join(kinds)}\n", 503)
    return PlainTextResponse("ok\n") if healthy else PlainTextResponse("unhealthy\n", 503)


async def _failure(http: Request, error: Exception) -> Response:
    status, message = 500, "Something went wrong; the server's log has the details."
    if isinstance(error, TasktreeError):
        status, message = status_of(error), str(error)
    elif isinstance(error, HTTPException):
        status, message = error.status_code, f"{error.detail}."
    request = AdminRequest.of(http)
    if http.scope["path"].startswith(("/api/", "/metrics")):
        response = json_answer(
            {"error": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None
        )
    else:
        await run_in_threadpool(request.find_session)
        response = await run_in_threadpool(request.page, "error", status, code=status, message=message)
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response
