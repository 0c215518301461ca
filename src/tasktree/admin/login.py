"""Logging in and out."""

from __future__ import annotations

from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin import bodies
from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import admit

_LONGEST_NAME = 60
_RETURN_SECONDS = 3600
_DROPPED = "Your session had ended, so what you asked for was not done. Do it again if you still want it."


async def _form(http: Request) -> Response:
    request = AdminRequest.of(http)
    if await admit(request):
        return RedirectResponse(request.back(), 303)
    if request["token"] and http.method == "GET" and not request.shared.sessions.has_password:
        remembered = unquote(http.cookies.get(_return_cookie(request), ""))
        request.query = dict(bodies.decode(remembered.encode())) | request.query
        return await _enter(
            request, request["token"], "That link has been used, or is from an earlier start."
        )
    response = request.page("login")
    if request["back"] and not request.shared.sessions.has_password:
        # The one-time link is opened afresh, so only a cookie can say where to return to.
        where = quote(
            urlencode({"back": request.back(), "dropped": "1" if request["dropped"] else ""}), safe=""
        )
        response.set_cookie(
            _return_cookie(request), where, _RETURN_SECONDS, path=request.url("/login"), httponly=True
        )
    return response


def _return_cookie(request: AdminRequest) -> str:
    return f"{request.shared.cookie}_return"


async def _submit(http: Request) -> Response:
    request = AdminRequest.of(http)
    if http.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise RefusalError(403, "Log in from the login page itself.")
    request.form = dict(await bodies.read(http))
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
    if request["dropped"] and (session := shared.sessions.session(session_id)):
        session.warning = _DROPPED
    response = RedirectResponse(request.back(), 303)
    if _return_cookie(request) in http.cookies:
        response.delete_cookie(_return_cookie(request), path=request.url("/login"), httponly=True)
    # This header is trusted from any sender, since it can only make the cookie stricter.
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
