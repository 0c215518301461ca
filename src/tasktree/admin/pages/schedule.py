"""One schedule: how it stands and why, its history, and the editor of its rule."""

from __future__ import annotations

import statistics

from starlette.responses import Response

from tasktree import clock
from tasktree.admin.pages.schedules import crumbs
from tasktree.admin.routes import page
from tasktree.admin.rules import Rule
from tasktree.admin.visit import Visit
from tasktree.errors import TasktreeError
from tasktree.recurrence import RecurrenceError, read_moment
from tasktree.site import Site, insight, jobs, schedules
from tasktree.store import browsing
from tasktree.tasks.schedule import Schedule

_PAGE = 50


def _schedule(visit: Visit, status_code: int = 200, failure: str | None = None) -> Response:
    with visit.live.reading() as site:
        rule = Rule(site, visit.needed("name"))
        schedule = rule.schedule
        (row,) = schedules.rows(site, wanted=[schedule])
        text = visit["rule"] if "rule" in visit.query | visit.form else schedule.text or ""
        preview, (why, why_job) = rule.preview(text), _why(site, schedule, visit["at"].strip())
        with site.store.read() as tx:
            own = browsing.JobFilter(series=[row.series] if row.series else [])
            past = browsing.finished(tx, own, limit=_PAGE, before=visit.number("before"))
            active = [
                job
                for started in (True, False)
                for job in browsing.active(tx, own, started=started, limit=10)[0]
            ]
            rows = jobs.rows_of(site.store, tx, active + past.jobs)
    timed = [(job, max(job.ended - job.started, 0)) for job in past.jobs[::-1] if job.started and job.ended]
    return visit.page(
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
        refresh=5 if visit.request.method == "GET" else 0,
    )


def _why(site: Site, schedule: Schedule, at: str) -> tuple[str, str | None]:
    """The answer, and the handle of the job that it speaks of."""
    try:
        explanation = insight.why(site, schedule, read_moment(at, schedule.zone, clock.now()) if at else None)
    except RecurrenceError as error:
        return str(error), None
    return explanation.text, explanation.job


def _preview(visit: Visit) -> Response:
    with visit.live.reading() as site:
        rule = Rule(site, visit.needed("name"))
        preview = rule.preview(visit["rule"])
    return visit.page("preview", preview=preview, schedule=rule.schedule)


def _save(visit: Visit) -> Response:
    name = visit.needed("name")
    text = visit["rule"] if "rule" in visit.form else visit.needed("rule")  # An empty one means by hand.
    try:
        with visit.live.reading() as site:
            Rule(site, name).save(text, visit["version"], visit.who)
    except RecurrenceError:
        return _schedule(visit, 400, "Nothing was saved: that is not a valid rule.")
    except TasktreeError as error:
        return _schedule(visit, 409, str(error))
    visit.live.expire()
    return visit.done("The rule is saved.", visit.url("schedule", name=name))


ROUTES = [page("schedule", _schedule), page("schedule", _save, "POST"), page("schedule/preview", _preview)]
