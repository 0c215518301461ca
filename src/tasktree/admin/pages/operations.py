"""Features, servers, who did what, and the banners of every page."""

from __future__ import annotations

import re
from collections.abc import Mapping

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.host import clock
from tasktree.site.access import audit
from tasktree.site.access.audit import AuditEntry
from tasktree.site.health import servers
from tasktree.site.search import Search
from tasktree.site.tree import features

_PAGE = 100
_DETAILS = re.compile(r"[,:] ")
_JOB = re.compile(r"\(job ([0-9a-f]+)[,)]")


def _features(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        brought = features.schedules(site)
    return request.page("features", features=features.rows(request.site), schedules=brought)


def _turn_feature(request: AdminRequest) -> Response:
    active = request.action == "activate"
    turn = features.activate if active else features.deactivate
    change = turn(request.site, request.needed("name"), request.who)
    state = "active" if active else "off"
    return request.done(f"The feature {change.name} is {state}. {change.output[-500:]}")


def _servers(request: AdminRequest) -> Response:
    return request.page(
        "servers", servers=servers.rows(request.site), pools=servers.pools(request.site), refresh=5
    )


def _drain(request: AdminRequest) -> Response:
    name, draining = request.needed("name"), request.action == "drain"
    servers.drain(request.site, name, request.who, draining)
    return request.done(f"{name} takes {'no new jobs' if draining else 'jobs again'}.")


def _audit(request: AdminRequest) -> Response:
    search, zone = Search(request["q"]), request.site.settings.time_zone
    days = search.days(zone, clock.now())

    def fits(act: AuditEntry) -> bool:
        missing = search.missing_from(act.who, act.action, act.target)
        return all(int(act.at) in days.get(word, ()) for word in missing)

    acts = audit.latest(
        request.site, _PAGE + 1, request.number("before") or None, fits if search.words else None
    )
    with request.cache.reading() as site:
        keys = {audit.schedule_target(site, each): each.key for each in site.catalog.schedules.values()}
    return request.page(
        "audit",
        refresh=10,
        acts=[(act, _page_of(request, act, keys)) for act in acts[:_PAGE]],
        older=acts[_PAGE - 1].id if len(acts) > _PAGE else None,
    )


def _page_of(request: AdminRequest, act: AuditEntry, keys: Mapping[str, str]) -> str | None:
    """The address of what the entry is about. `keys` has each schedule's key by its name in the audit."""
    # Details follow the name after a comma or a colon, which a name may hold too.
    names = [act.target, *(act.target[: each.start()] for each in _DETAILS.finditer(act.target[:1000]))]
    if key := next((keys[name] for name in names if name in keys), None):
        return request.url("schedule", name=key)
    if job := _JOB.search(act.target):
        return request.url(f"jobs/{job[1]}")
    if act.action.endswith("work items"):
        return request.url("work")
    kind, _, name = act.target.partition(", until ")[0].partition(" ")
    if kind == "folder":
        return request.url("schedules", folder=name)
    return request.url(f"{kind}s") if kind in ("feature", "server") else None


def _banners(request: AdminRequest) -> Response:
    """The banners alone. A page that does not refresh polls this, to show that the agent has stopped."""
    return request.page("base")


ROUTES = [
    page("banners", _banners),
    page("features", _features),
    page("features/activate", _turn_feature, "POST"),
    page("features/deactivate", _turn_feature, "POST"),
    page("servers", _servers),
    page("servers/drain", _drain, "POST"),
    page("servers/resume", _drain, "POST"),
    page("audit", _audit),
]
