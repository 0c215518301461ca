"""The schedules as a tree, and running or switching them."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from starlette.responses import Response

from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.admin.selection import STATUSES, chosen_schedules
from tasktree.errors import Problem
from tasktree.site import Site, running, schedules
from tasktree.store import browsing
from tasktree.tasks.schedule import Schedule

_PAGE = 100
_STRIP = 10
_MOST_FOLDERS = 200


class Folder(NamedTuple):
    name: str
    path: str
    size: int = 0


def crumbs(path: str) -> list[Folder]:
    """The folders from the root down to this one."""
    names = path.split("/")
    return [Folder(name, "/".join(names[: depth + 1])) for depth, name in enumerate(names) if name]


def _schedules(request: AdminRequest) -> Response:
    status, start = request.choice("status", STATUSES), request.number("start")
    with request.cache.reading() as site:
        chosen = chosen_schedules(request, site)
        if status == schedules.Status.INVALID:  # The banner's link, which needs no planning.
            chosen = [each for each in chosen if each.error]
        elif status:
            chosen = [row.schedule for row in schedules.rows(site, wanted=chosen) if row.status == status]
        rows = schedules.rows(site, wanted=chosen[start : start + _PAGE])
        with site.store.read() as tx:
            strips = browsing.latest_outcomes(tx, [row.series for row in rows if row.series], _STRIP)
        invalid = sum(1 for each in site.catalog.schedules.values() if each.problems and each.error)
        problems, any_at_all = _other_problems(site), bool(site.catalog.schedules)
    groups = itertools.groupby(
        rows, lambda row: row.schedule.path.rpartition("/")[0] if row.schedule.item else ""
    )
    return request.page(
        "schedules",
        groups=[(folder, list(members)) for folder, members in groups],
        paging={"total": len(chosen), "start": start, "size": _PAGE},
        subfolders=_subfolders(chosen)[:_MOST_FOLDERS] if len(chosen) > _PAGE else [],
        crumbs=crumbs,
        strips=strips,
        invalid=invalid,
        problems=problems,
        any_at_all=any_at_all,
        statuses=STATUSES,
        refresh=request.number("refresh", 10, most=86400),
    )


def _subfolders(chosen: Sequence[Schedule]) -> list[Folder]:
    """Those just below the deepest folder that holds all of the schedules."""
    parents = Counter(each.path.rpartition("/")[0] for each in chosen if each.item)
    levels = zip(*(parent.split("/") for parent in parents), strict=False)
    depth = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    sizes: Counter[str] = Counter()
    for parent, size in parents.items():
        if len(names := parent.split("/")) > depth:
            sizes["/".join(names[: depth + 1])] += size
    return [Folder(path.rpartition("/")[2], path, size) for path, size in sizes.items()]


def _other_problems(site: Site) -> list[Problem]:
    """What no schedule's row shows: a file too broken to be known as one, or one that no agent serves."""
    catalog = site.catalog
    shown = {each.file for each in catalog.schedules.values() if each.problems}
    found = [problem for tree in catalog.trees.values() for problem in tree.problems()] + catalog.strays()
    return [each for each in found if each.file not in shown and each.file and each.file.is_file()]


def _run(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        job, *others = running.start(site, site.catalog.find(request.needed("name")), request.who)
    if others:
        return request.done(f"{len(others) + 1} jobs of {job.name} were queued.")
    return request.done(f"{job.name} was queued.", request.url(f"jobs/{job.handle}"))


def _switch(enabled: bool, request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        concerned = schedules.switch(site, request.needed("name"), enabled=enabled, who=request.who)
    subject = f"{concerned[0].title} is" if len(concerned) == 1 else f"{len(concerned):,} schedules are"
    stay_off = sum(not each.enabled for each in concerned) if enabled else 0
    rest = f", but for {stay_off:,} turned off in the file" if stay_off else ""
    return request.done(f"{subject} {'enabled' if enabled else 'disabled'}{rest}.")


ROUTES = [
    page("schedules", _schedules),
    page("schedules/run", _run, "POST"),
    page("schedules/enable", functools.partial(_switch, True), "POST"),
    page("schedules/disable", functools.partial(_switch, False), "POST"),
]
