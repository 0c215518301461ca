"""Logging in and out."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from tasktree.admin.routes import admit
from tasktree.admin.visit import RefusalError, Visit

_LONGEST_NAME = 60


async def _form(request: Request) -> Response:
    visit = Visit.of(request)
    if await admit(visit):
        return RedirectResponse(visit.back(), 303)
    if visit["token"] and request.method == "GET" and not visit.portal.gate.has_password:
        return await _enter(visit, visit["token"], "That link has been used, or is from an earlier start.")
    return visit.page("login")


async def _submit(request: Request) -> Response:
    visit = Visit.of(request)
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise RefusalError(403, "Log in from the login page itself.")
    await visit.read_form()
    if visit.portal.gate.has_password:
        return await _enter(visit, visit.form.get("password", ""), "That is not the password.")
    visit.portal.gate.offer_link()
    return visit.page("login", printed=True)


async def _enter(visit: Visit, secret: str, failure: str) -> Response:
    portal, request = visit.portal, visit.request
    name = " ".join(visit["name"].split())[:_LONGEST_NAME] or "admin"
    session_id = await portal.gate.log_in(secret, name, visit.client)
    if session_id is None:
        return visit.page("login", 403, failure=failure)
    response = RedirectResponse(visit.back(), 303)
    # Any sender may be believed on this: it only makes the cookie stricter.
    secure = request.headers.get("x-forwarded-proto", "").lower().startswith("https")
    response.set_cookie(
        portal.cookie, session_id, path=portal.prefix or "/", secure=secure, httponly=True, samesite="lax"
    )
    return response


async def _leave(request: Request) -> Response:
    visit = Visit.of(request)
    portal = visit.portal
    response = RedirectResponse(visit.url("/login"), 303)
    if await admit(visit):
        portal.gate.log_out(request.cookies[portal.cookie])
        response.delete_cookie(portal.cookie, path=portal.prefix or "/", httponly=True)
    return response


ROUTES = [
    Route("/login", _form),
    Route("/login", _submit, methods=["POST"]),
    Route("/logout", _leave, methods=["POST"]),
]
