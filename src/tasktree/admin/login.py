"""Logging in and out."""

from __future__ import annotations

import logging
from types import ModuleType
from urllib.parse import quote, unquote, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin import bodies
from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import admit
from tasktree.admin.sessions import role_of, same
from tasktree.host.terminal import printable
from tasktree.settings.model import Oidc

NEEDS_EXTRA = "Single sign-on needs Authlib: pip install 'tasktree-scheduler[oidc]' on this server."
_LONGEST_NAME = 60
_RETURN_SECONDS = 3600
_DROPPED = "Your session had ended, so what you asked for was not done. Do it again if you still want it."

log = logging.getLogger("tasktree")


async def _form(http: Request) -> Response:
    request = AdminRequest.of(http)
    if await admit(request):
        return RedirectResponse(request.back(), 303)
    if request["token"] and http.method == "GET" and request.uses_link:
        request.query = _remembered(request, "return") | request.query
        return await _enter_with(
            request, request["token"], "That link has been used, or is from an earlier start."
        )
    response = request.page("login")
    if request["back"] and request.uses_link:
        # The one-time link has no `back` argument, so a cookie must remember the page to return to.
        _remember(request, response, "return")
    return response


async def _submit(http: Request) -> Response:
    request = AdminRequest.of(http)
    if http.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise RefusalError(403, "Log in from the login page itself.")
    request.form = dict(await bodies.read(http))
    await run_in_threadpool(request.cache.follow_config)
    if request.uses_link:
        request.shared.password.offer_link()
        return request.page("login", printed=True)
    if not request.shared.password.has_password:
        return request.page("login", 403, failure="No password is set here; use single sign-on.")
    return await _enter_with(request, request.form.get("password", ""), "That is not the password.")


async def _enter_with(request: AdminRequest, secret: str, failure: str) -> Response:
    if not await request.shared.password.accepts(secret, request.client):
        return request.page("login", 403, failure=failure)
    return await _enter(request, " ".join(request["name"].split())[:_LONGEST_NAME] or "admin")


async def _to_provider(http: Request) -> Response:
    request = AdminRequest.of(http)
    try:
        oidc, protocol = await run_in_threadpool(_single_sign_on, request)
        address, attempt = await protocol.begin(oidc, _callback(request))
    except RefusalError as error:
        return _refused(request, error)
    response = RedirectResponse(address, 303)
    _remember(request, response, "attempt", **attempt._asdict())
    return response


async def _from_provider(http: Request) -> Response:
    request = AdminRequest.of(http)
    answer, began = request.query, _remembered(request, "attempt")
    request.query = {name: began[name] for name in ("back", "dropped") if name in began}
    try:
        oidc, protocol = await run_in_threadpool(_single_sign_on, request)
        attempt = protocol.LoginAttempt(*(began.get(name, "") for name in protocol.LoginAttempt._fields))
        is_ours = all(attempt) and same(answer.get("state", ""), attempt.state)
        if not answer.get("code"):
            # Anyone can make a link to here, so its words are shown only if it answers this browser's login.
            cause = (answer.get("error_description") or answer.get("error", "")) if is_ours else ""
            raise RefusalError(403, f"The login provider did not let you in. {cause[:300]}")
        if not is_ours:
            raise RefusalError(403, "That login was not begun in this browser, or too long ago. Try again.")
        person = await protocol.finish(oidc, _callback(request), answer["code"], attempt)
        if role_of(oidc, person.address, person.groups) is None:
            cause = f"{person.name} is neither an operator nor a viewer here."
            if role_of(oidc, person.unverified_address, ()):
                cause = (
                    f"The login provider has not verified that {person.unverified_address} is your address."
                )
            raise RefusalError(403, f"{cause} Ask whoever keeps admin.oidc in this site's config.")
    except RefusalError as error:
        return _refused(request, error)
    return await _enter(request, person.name, {"address": person.address, "groups": person.groups})


def _single_sign_on(request: AdminRequest) -> tuple[Oidc, ModuleType]:
    request.cache.follow_config()
    if request.oidc is None:
        raise RefusalError(404, "Single sign-on is not set up here.")
    try:
        from tasktree.admin import oidc
    except ImportError:
        raise RefusalError(501, NEEDS_EXTRA) from None
    return request.oidc, oidc


def _callback(request: AdminRequest) -> str:
    scheme = "https" if _is_secure(request) else "http"
    root = request.admin.url or f"{scheme}://{request.http.headers['host']}{request.shared.prefix}"
    return f"{root}/login/callback"


def _refused(request: AdminRequest, error: RefusalError) -> Response:
    log.warning(
        "A single sign-on from %s failed. %s", request.client, printable(" ".join(str(error).split()))
    )
    return request.page("login", error.status, failure=str(error))


async def _enter(request: AdminRequest, name: str, memberships: object = None) -> Response:
    shared, warning = request.shared, _DROPPED if request["dropped"] else None
    session_id = await run_in_threadpool(shared.sessions.open, request.oidc, name, memberships, warning)
    response = RedirectResponse(request.back(), 303)
    for cookie in {f"{shared.cookie}_return", f"{shared.cookie}_attempt"} & request.http.cookies.keys():
        response.delete_cookie(cookie, path=request.url("/login"), httponly=True)
    response.set_cookie(
        shared.cookie, session_id, path=shared.prefix or "/", secure=_is_secure(request), httponly=True
    )
    return response


def _is_secure(request: AdminRequest) -> bool:
    # Whether the browser uses https. `X-Forwarded-Proto` is trusted, since it can only make the cookie stricter.
    headers = request.http.headers
    by_address = f"{request.admin.url}/".lower().startswith(f"https://{headers['host']}/".lower())
    return by_address or headers.get("x-forwarded-proto", "").lower().startswith("https")


def _remember(request: AdminRequest, response: Response, purpose: str, **values: str) -> None:
    """Have the browser keep these values, and the page to return to, until the login is complete."""
    kept = urlencode({"back": request.back(), "dropped": "1" if request["dropped"] else "", **values})
    response.set_cookie(
        f"{request.shared.cookie}_{purpose}",
        quote(kept, safe=""),
        _RETURN_SECONDS,
        path=request.url("/login"),
        secure=_is_secure(request),
        httponly=True,
    )


def _remembered(request: AdminRequest, purpose: str) -> dict[str, str]:
    return dict(
        bodies.decode(unquote(request.http.cookies.get(f"{request.shared.cookie}_{purpose}", "")).encode())
    )


async def _leave(http: Request) -> Response:
    request = AdminRequest.of(http)
    shared = request.shared
    response = RedirectResponse(request.url("/login"), 303)
    if session := await admit(request):
        await run_in_threadpool(shared.sessions.stored.remove, session.record.digest)
        response.delete_cookie(shared.cookie, path=shared.prefix or "/", httponly=True)
    return response


ROUTES = [
    Route("/login", _form),
    Route("/login", _submit, methods=["POST"]),
    Route("/login/sso", _to_provider),
    Route("/login/callback", _from_provider),
    Route("/logout", _leave, methods=["POST"]),
]
