"""The schedules as a tree, and running or switching them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from starlette.responses import Response

from tasktree.admin.request import STATUSES, AdminRequest
from tasktree.admin.routes import page
from tasktree.content.names import path_key
from tasktree.errors import Problem
from tasktree.site import Site
from tasktree.site.runs import chain_runs, job_lists, run_parameters, running
from tasktree.site.tree import listing, schedules, switching
from tasktree.site.tree.schedules import ScheduleRow
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import counted, when

_PAGE = 100
_STRIP = 10
_WITH = "with."
_PROBLEMS = 10
_MOST_FOLDERS = 200


class Folder(NamedTuple):
    name: str
    path: str
    size: int = 0


def crumbs(path: str) -> list[Folder]:
    """The folders from the root down to this one."""
    names = path.split("/")
    return [Folder(name, "/".join(names[: depth + 1])) for depth, name in enumerate(names) if name]


def disabled_folder(off: Mapping[str, float | None], path: str) -> tuple[Folder, float | None] | None:
    """Of the folders in `off` at or above the path, the one that stays disabled longest, and until when."""
    found = [(each, off[path_key(each.path)]) for each in crumbs(path) if path_key(each.path) in off]
    return max(reversed(found), key=lambda each: each[1] or math.inf, default=None)


def _schedules(request: AdminRequest) -> Response:
    status, start = request.choice("status", STATUSES), request.number("start")
    with request.cache.reading() as site:
        chosen = request.chosen_schedules(site)
        if status == schedules.ScheduleStatus.INVALID:  # The banner's link, which needs no planning.
            chosen = [each for each in chosen if each.error]
        elif status:
            chosen = schedules.with_status(site, chosen, status)
        rows = schedules.rows(site, wanted=chosen[start : start + _PAGE])
        invalid = len(site.listing.index.invalid)
        problems, any_at_all = _other_problems(site), bool(site.catalog.schedules)
    roots = [request["folder"], *(agent.schedule_root for agent in request.site.settings.database_agents)]
    first_problem = request.number("problems")
    return request.page(
        "schedules",
        groups=list(_by_folder(rows, roots)),
        paging={"total": len(chosen), "start": start, "size": _PAGE},
        subfolders=_subfolders(chosen) if len(chosen) > _PAGE else [],
        crumbs=crumbs,
        disabled_folder=functools.partial(disabled_folder, switching.folders_off(request.site)),
        recent=job_lists.recent(request.site, rows, _STRIP),
        invalid=invalid,
        problems=problems[first_problem : first_problem + _PROBLEMS],
        problems_paging={"total": len(problems), "start": first_problem, "size": _PROBLEMS},
        any_at_all=any_at_all,
        statuses=STATUSES,
        refresh=request.number("refresh", 10, most=86400),
    )


def _by_folder(rows: Sequence[ScheduleRow], roots: Sequence[str]) -> Iterator[tuple[str, list[ScheduleRow]]]:
    """Each folder from a root down with its own rows, which may be none. Plain agents come under ""."""
    tops, shown = tuple(f"{path_key(root)}/" for root in roots if root), set()
    groups = itertools.groupby(
        rows, lambda row: row.schedule.path.rpartition("/")[0] if row.schedule.item else ""
    )
    for folder, members in groups:
        for above in crumbs(folder)[:-1]:
            key = path_key(above.path)
            if key not in shown and f"{key}/".startswith(tops):
                shown.add(key)
                yield above.path, []
        shown.add(path_key(folder))
        yield folder, list(members)


def _subfolders(chosen: Sequence[Schedule]) -> list[Folder]:
    found = itertools.islice(listing.subfolders(chosen), _MOST_FOLDERS)
    return [Folder(path.rpartition("/")[2], path, size) for path, size in found]


def _other_problems(site: Site) -> list[Problem]:
    """What no schedule's row shows: a file too broken to be known as one, or one that no agent serves."""
    catalog = site.catalog
    shown = {each.file for each in catalog.schedules.values() if each.problems}
    found = [problem for tree in catalog.trees.values() for problem in tree.problems()] + catalog.strays()
    return [each for each in found if each.file not in shown and each.file and each.file.is_file()]


def ask_if_disabled(request: AdminRequest, site: Site, schedule: Schedule) -> Response | None:
    """A page that asks whether to run a disabled schedule. None if it is enabled or the user has confirmed."""
    question = f"{schedule.title} is disabled. Run it once all the same? It stays disabled."
    (row,) = schedules.rows(site, wanted=[schedule])
    if row.status == schedules.ScheduleStatus.DISABLED and not request.has_confirmed(question):
        return request.ask(question, "Run it once")
    return None


def _overrides(request: AdminRequest) -> dict[str, Any]:
    typed = {name.removeprefix(_WITH): text for name, text in request.form.items() if name.startswith(_WITH)}
    if not typed:
        return {}
    with request.cache.snapshot() as site:  # A worker imports the code to check them, which may be slow.
        return run_parameters.overrides(site, site.catalog.find(request.needed("name")), typed)


def run(request: AdminRequest) -> Response:
    overrides = _overrides(request)
    with request.cache.reading() as site:
        schedule = site.catalog.find(request.needed("name"))
        if question := ask_if_disabled(request, site, schedule):
            return question
        job, *others = running.start(
            site, schedule, request.who, overrides=overrides, chain=bool(request["chain"])
        )
        causes = chain_runs.will_not_run(site, [job, *others])
    if others and request["chain"]:
        skipped = [each for each in others if each.id in causes]
        text = f"{job.name} and its chain were queued: {counted(len(others) + 1 - len(skipped), 'job')}."
        if skipped:
            text += (
                f" {counted(len(skipped), 'step')} will not run; {skipped[0].name}: {causes[skipped[0].id]}."
            )
        return request.done(text)
    if others:
        return request.done(f"{len(others) + 1} jobs of {job.name} were queued.")
    return request.done(f"{job.name} was queued.", request.url(f"jobs/{job.handle}"))


def switch(request: AdminRequest) -> Response:
    enabled = request.action == "enable"
    name, until = request.needed("name"), None if enabled else request.disabled_until()
    with request.cache.reading() as site:
        switched = switching.switch(site, name, enabled=enabled, who=request.who, until=until)
        concerned = [each.schedule for each in switched]
        still_off = sum(not row.enabled for row in schedules.rows(site, wanted=concerned)) if enabled else 0
    changed = len(concerned) - still_off
    subject = "1 schedule is" if changed == 1 else f"{changed:,} schedules are"
    if len(concerned) == changed == 1:
        subject = f"{concerned[0].title} is"
    rest = f" Still off, by a switch of their own or in their files: {still_off:,}." if still_off else ""
    zone = request.site.settings.time_zone
    end = f" until {when(until, zone)}" if until else ""
    above = disabled_folder(switching.folders_off(request.site), concerned[0].path) if until else None
    if until and above and (above[1] or math.inf) > until:
        how_long = f"until {when(above[1], zone)}" if above[1] else "until it is enabled"
        rest = f" But the folder {above[0].name} is disabled too, and keeps it off {how_long}."
    return request.done(f"{subject} {'enabled' if enabled else 'disabled'}{end}.{rest}")


ROUTES = [page("schedules", _schedules)]
