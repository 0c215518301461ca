"""The arguments of a request that mean the same on a page and in the API."""

from __future__ import annotations

from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import AdminRequest
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.recurrence.typed_moments import read_period
from tasktree.site import Site
from tasktree.site.runs import job_lists, jobs
from tasktree.site.runs.job_lists import OUTCOMES, JobFilter
from tasktree.site.search import Search
from tasktree.site.tree import switching
from tasktree.site.tree.schedules import ScheduleStatus
from tasktree.tasks.schedule import Schedule

STATUSES = tuple(status.value for status in ScheduleStatus)


def job_filter(request: AdminRequest) -> JobFilter:
    series, zone = None, request.site.settings.time_zone
    for name in ("since", "until"):  # One at a time, so that a refusal names the one that is wrong.
        request.moment(name, zone)
    since, until = read_period(request["since"], request["until"], zone, clock.now())
    if request["schedule"]:
        with request.cache.reading() as site:
            series = jobs.series_named(site, request["schedule"])
    return JobFilter(
        matches=job_lists.matcher(request.site, request["q"]),
        server=request["server"].strip(),
        outcomes=job_lists.outcomes_named(request.choice("outcome", OUTCOMES)),
        series=series,
        since=since,
        until=until,
    )


def disabled_until(request: AdminRequest) -> int | None:
    try:
        return switching.read_until(request.site, request["until"]) if request["until"] else None
    except TasktreeError as error:
        raise RefusalError(400, f"Nothing was disabled. {error}") from None


def chosen_schedules(request: AdminRequest, site: Site) -> list[Schedule]:
    """Those in `folder` that `q` fits, in the order of the tree, a folder's own before its subfolders'."""
    folder, search = request["folder"], Search(request["q"])
    found = site.listing.below(folder) if folder else site.listing.in_order
    return list(filter(search.finds_schedule, found) if search.words else found)
