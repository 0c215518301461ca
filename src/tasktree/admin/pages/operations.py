"""Features, servers, who did what, and the banners of every page."""

from __future__ import annotations

import functools

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.site import audit, features, servers

_PAGE = 100


def _features(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        brought = features.schedules(site)
    return request.page("features", features=features.rows(request.site), schedules=brought)


def _turn_feature(active: bool, request: AdminRequest) -> Response:
    turn = features.activate if active else features.deactivate
    change = turn(request.site, request.needed("name"), request.who)
    return request.done(
        f"The feature {change.name} is {'active' if active else 'off'}. {change.output[-500:]}"
    )


def _servers(request: AdminRequest) -> Response:
    return request.page(
        "servers", servers=servers.rows(request.site), pools=servers.pools(request.site), refresh=5
    )


def _drain(draining: bool, request: AdminRequest) -> Response:
    name = request.needed("name")
    servers.drain(request.site, name, request.who, draining)
    return request.done(f"{name} takes {'no new jobs' if draining else 'jobs again'}.")


def _audit(request: AdminRequest) -> Response:
    acts = audit.latest(request.site, _PAGE + 1, request.number("before") or None)
    return request.page(
        "audit", refresh=10, acts=acts[:_PAGE], older=acts[_PAGE - 1].id if len(acts) > _PAGE else None
    )


def _banners(request: AdminRequest) -> Response:
    """What a page that does not refresh asks for, to learn that the agent has stopped."""
    return request.page("base")


ROUTES = [
    page("banners", _banners),
    page("features", _features),
    page("features/activate", functools.partial(_turn_feature, True), "POST"),
    page("features/deactivate", functools.partial(_turn_feature, False), "POST"),
    page("servers", _servers),
    page("servers/drain", functools.partial(_drain, True), "POST"),
    page("servers/resume", functools.partial(_drain, False), "POST"),
    page("audit", _audit),
]
