"""The filters of a request, which mean the same on a page and in the API."""

from __future__ import annotations

from tasktree.admin.request import AdminRequest
from tasktree.content.names import path_key
from tasktree.site import Site
from tasktree.site import jobs as site_jobs
from tasktree.site.schedules import Status
from tasktree.store.browsing import JobFilter
from tasktree.store.records import FAILURES, Outcome
from tasktree.tasks.schedule import Schedule

OUTCOMES = ("failures", *(outcome.value for outcome in Outcome))
STATUSES = tuple(status.value for status in Status)


def job_filter(request: AdminRequest) -> JobFilter:
    outcome, series = request.choice("outcome", OUTCOMES), None
    if request["schedule"]:
        with request.cache.reading() as site:
            series = site_jobs.series_named(site, request["schedule"])
    outcomes = [each.value for each in FAILURES] if outcome == "failures" else [outcome] if outcome else []
    return JobFilter(request["q"].strip(), request["server"].strip(), outcomes, series)


def chosen_schedules(request: AdminRequest, site: Site) -> list[Schedule]:
    """Those in `folder` that `q` fits, in the order of the tree, a folder's own before its subfolders'."""
    folder, text = request["folder"], request["q"].strip().casefold()
    found = site.catalog.below(folder) if folder else site.catalog.schedules.values()
    return sorted(
        (each for each in found if text in f"{each.path}\n{each.title}\n{each.category}".casefold()),
        key=_place,
    )


def _place(schedule: Schedule) -> tuple[bool, list[str], str, str]:
    *folders, name = path_key(schedule.path).split("/")
    return schedule.item is None, folders, name, schedule.key
