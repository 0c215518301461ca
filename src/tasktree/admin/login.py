"""Logging in and out."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin.request import AdminRequest, RefusalError
from tasktree.admin.routes import admit

_LONGEST_NAME = 60


async def _form(http: Request) -> Response:
    request = AdminRequest.of(http)
    if await admit(request):
        return RedirectResponse(request.back(), 303)
    if request["token"] and http.method == "GET" and not request.shared.sessions.has_password:
        return await _enter(
            request, request["token"], "That link has been used, or is from an earlier start."
        )
    return request.page("login")


async def _submit(http: Request) -> Response:
    request = AdminRequest.of(http)
    if http.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise RefusalError(403, "Log in from the login page itself.")
    await request.read_form()
    if request.shared.sessions.has_password:
        return await _enter(request, request.form.get("password", ""), "That is not the password.")
    request.shared.sessions.offer_link()
    return request.page("login", printed=True)


async def _enter(request: AdminRequest, secret: str, failure: str) -> Response:
    shared, http = request.shared, request.http
    name = " ".join(request["name"].split())[:_LONGEST_NAME] or "admin"
    session_id = await shared.sessions.log_in(secret, name, request.client)
    if session_id is None:
        return request.page("login", 403, failure=failure)
    response = RedirectResponse(request.back(), 303)
    # Any sender may be believed on this: it only makes the cookie stricter.
    secure = http.headers.get("x-forwarded-proto", "").lower().startswith("https")
    response.set_cookie(
        shared.cookie, session_id, path=shared.prefix or "/", secure=secure, httponly=True, samesite="lax"
    )
    return response


async def _leave(http: Request) -> Response:
    request = AdminRequest.of(http)
    shared = request.shared
    response = RedirectResponse(request.url("/login"), 303)
    if await admit(request):
        shared.sessions.log_out(http.cookies[shared.cookie])
        response.delete_cookie(shared.cookie, path=shared.prefix or "/", httponly=True)
    return response


ROUTES = [
    Route("/login", _form),
    Route("/login", _submit, methods=["POST"]),
    Route("/logout", _leave, methods=["POST"]),
]
