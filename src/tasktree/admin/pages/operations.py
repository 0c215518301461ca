"""Features, servers, and who did what."""

from __future__ import annotations

import functools

from starlette.responses import Response

from tasktree.admin.routes import page
from tasktree.admin.visit import Visit
from tasktree.site import features, servers
from tasktree.store import audit

_PAGE = 100


def _features(visit: Visit) -> Response:
    return visit.page("features", features=features.rows(visit.live.site))


def _turn_feature(active: bool, visit: Visit) -> Response:
    turn = features.activate if active else features.deactivate
    try:
        change = turn(visit.live.site, visit.needed("name"), visit.who)
    finally:
        visit.live.expire()
    return visit.done(f"The feature {change.name} is {'active' if active else 'off'}. {change.output[-500:]}")


def _servers(visit: Visit) -> Response:
    return visit.page("servers", servers=servers.rows(visit.live.site), refresh=5)


def _drain(draining: bool, visit: Visit) -> Response:
    name = visit.needed("name")
    servers.drain(visit.live.site, name, visit.who, draining)
    return visit.done(f"{name} takes {'no new jobs' if draining else 'jobs again'}.")


def _audit(visit: Visit) -> Response:
    with visit.live.site.store.read() as tx:
        acts = audit.latest(tx, _PAGE + 1, visit.number("before") or None)
    return visit.page("audit", acts=acts[:_PAGE], older=acts[_PAGE - 1].id if len(acts) > _PAGE else None)


ROUTES = [
    page("features", _features),
    page("features/activate", functools.partial(_turn_feature, True), "POST"),
    page("features/deactivate", functools.partial(_turn_feature, False), "POST"),
    page("servers", _servers),
    page("servers/drain", functools.partial(_drain, True), "POST"),
    page("servers/resume", functools.partial(_drain, False), "POST"),
    page("audit", _audit),
]
