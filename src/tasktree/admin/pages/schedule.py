"""One schedule: how it stands and why, its history, and the editor of its rule."""

from __future__ import annotations

import statistics

from starlette.responses import Response

from tasktree import clock
from tasktree.admin.pages.schedules import crumbs
from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.errors import TasktreeError
from tasktree.recurrence import RecurrenceError, read_moment
from tasktree.site import Site, insight, jobs, schedules
from tasktree.site.rule_editing import Rule
from tasktree.store import browsing
from tasktree.tasks.schedule import Schedule

_PAGE = 50


def _schedule(request: AdminRequest, status_code: int = 200, failure: str | None = None) -> Response:
    with request.cache.reading() as site:
        rule = Rule(site, request.needed("name"))
        schedule = rule.schedule
        (row,) = schedules.rows(site, wanted=[schedule])
        text = request["rule"] if "rule" in request.query | request.form else schedule.text or ""
        preview, (why, why_job) = rule.preview(text), _why(site, schedule, request["at"].strip())
        with site.store.read() as tx:
            own = browsing.JobFilter(series=[row.series] if row.series else [])
            past = browsing.finished(tx, own, limit=_PAGE, before=request.number("before"))
            active = [
                job
                for started in (True, False)
                for job in browsing.active(tx, own, started=started, limit=10)[0]
            ]
            rows = jobs.rows_of(site.store, tx, active + past.jobs)
    timed = [(job, max(job.ended - job.started, 0)) for job in past.jobs[::-1] if job.started and job.ended]
    return request.page(
        "schedule",
        status_code,
        row=row,
        schedule=schedule,
        folders=crumbs(schedule.path)[:-1],
        rule=rule,
        text=text,
        preview=preview,
        failure=failure,
        why=why,
        why_job=why_job,
        history=rows,
        older=past.older,
        timed=timed,
        median=statistics.median(seconds for _, seconds in timed) if timed else None,
        refresh=5 if request.http.method == "GET" else 0,
    )


def _why(site: Site, schedule: Schedule, at: str) -> tuple[str, str | None]:
    """The answer, and the handle of the job that it speaks of."""
    try:
        explanation = insight.why(site, schedule, read_moment(at, schedule.zone, clock.now()) if at else None)
    except RecurrenceError as error:
        return str(error), None
    return explanation.text, explanation.job


def _preview(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        rule = Rule(site, request.needed("name"))
        preview = rule.preview(request["rule"])
    return request.page("preview", preview=preview, schedule=rule.schedule)


def _save(request: AdminRequest) -> Response:
    name = request.needed("name")
    text = (
        request["rule"] if "rule" in request.form else request.needed("rule")
    )  # An empty one means by hand.
    try:
        with request.cache.reading() as site:
            Rule(site, name).save(text, request["version"], request.who)
    except RecurrenceError:
        return _schedule(request, 400, "Nothing was saved: that is not a valid rule.")
    except TasktreeError as error:
        return _schedule(request, 409, str(error))
    request.cache.expire()
    return request.done("The rule is saved.", request.url("schedule", name=name))


ROUTES = [page("schedule", _schedule), page("schedule", _save, "POST"), page("schedule/preview", _preview)]
