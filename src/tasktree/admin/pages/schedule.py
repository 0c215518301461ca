"""One schedule: its status and the reason for it, its history, the editor of its rule, and its backfill."""

from __future__ import annotations

import functools
import statistics

from starlette.responses import Response

from tasktree.admin import chain_drawing
from tasktree.admin.bodies import RefusalError
from tasktree.admin.pages.schedules import crumbs, disabled_folder, run, switch
from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import Handler, page, status_of
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.recurrence import RecurrenceError
from tasktree.recurrence.typed_moments import read_asked_time
from tasktree.site import Site, insight
from tasktree.site.owed import deadlines
from tasktree.site.runs import chain_runs, job_lists, run_parameters, running
from tasktree.site.tree import schedules, switching
from tasktree.site.tree.rule_editing import ConflictError, RuleEditor
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import counted, when

_PAGE = 50
_ACTIVE_SHOWN = 10
EXAMPLES = (
    "every 15 minutes",
    "weekdays at 02:00",
    "weekly at Fri 22:00",
    "daily between 01:00 and 05:00",
    "*/10 8-17 * * Mon-Fri",
)


def _schedule(
    request: AdminRequest, status_code: int = 200, failure: str | None = None, version: str | None = None
) -> Response:
    """`failure` is why the form that was sent is refused; its field `card` says which form that is.

    `version` is that of the file which the editor's text was written against, if not the present one.
    """
    with request.cache.reading() as site:
        rule = RuleEditor(site, request.needed("name"))
        schedule = rule.schedule
        (row,) = schedules.rows(site, wanted=[schedule])
        chain = chain_drawing.of(site, schedule)
        text = request["rule"] if "rule" in request.query | request.form else schedule.text or ""
        preview, (why, why_job) = rule.preview(text), _why(site, schedule, request["at"])
    site, own = request.site, job_lists.JobFilter(series=[row.series] if row.series else [])
    with job_lists.snapshot(site, own) as lists:
        running, queued = (lists.active(started=each, size=_ACTIVE_SHOWN) for each in (True, False))
        past = lists.finished(size=_PAGE, before=request.number("before"))
    ended = [each.job for each in reversed(past.rows)]
    timed = [(job, max(job.ended - job.started, 0)) for job in ended if job.started and job.ended]
    # For each job that had a deadline, the seconds from its start to that.
    allowed = {job.id: at - (job.started or 0) for job, _ in timed if (at := deadlines.deadline_of(job))}
    return request.page(
        "schedule",
        status_code,
        row=row,
        allowed=allowed,
        last_start=job_lists.recent(site, [row], 0)[schedule.key].last_start,
        schedule=schedule,
        folders=crumbs(schedule.path)[:-1],
        rule=rule,
        version=rule.version if version is None else version,
        text=text,
        parameters=run_parameters.editable(site, schedule),
        chain=chain,
        examples=EXAMPLES,
        preview=preview,
        refusals={request["card"] or "rule": failure} if failure else {},
        folder_off=disabled_folder(switching.folders_off(site), schedule.path),
        why=why,
        why_job=why_job,
        history=running.rows + queued.rows + past.rows,
        more_active=running.total + queued.total - len(running.rows + queued.rows),
        older=past.older,
        timed=timed,
        median=statistics.median(seconds for _, seconds in timed) if timed else None,
        refresh=5,
    )


def _why(site: Site, schedule: Schedule, at: str) -> tuple[str, str | None]:
    """The answer, and the handle of the job that it speaks of."""
    try:
        explanation = insight.why(site, schedule, *read_asked_time(at, schedule.zone, clock.now()))
    except RecurrenceError as error:
        return str(error), None
    return explanation.text, explanation.job


def _preview(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        rule = RuleEditor(site, request.needed("name"))
        preview = rule.preview(request["rule"])
    return request.page("preview", preview=preview, schedule=rule.schedule)


def _save(request: AdminRequest) -> Response:
    name = request.needed("name")
    # An empty rule is allowed, and means by hand only.
    text = request["rule"] if "rule" in request.form else request.needed("rule")
    try:
        with request.cache.reading() as site:
            rule = RuleEditor(site, name)
            if broken := [each.schedule for each in rule.preview(text).effects if each.breaks]:
                names = ", ".join(each.title for each in broken[:5]) + (" and others" if broken[5:] else "")
                question = f"With this rule, {names} will be invalid and will not run. Save it all the same?"
                if not request.has_confirmed(question):
                    return request.ask(question, "Save it")
            rule.save(text, request["version"], request.who)
    except ConflictError as error:  # Its message shows the other edit, so saving again may replace that.
        return _schedule(request, 409, str(error))
    except RecurrenceError:
        return _schedule(request, 400, "Nothing was saved: that is not a valid rule.", request["version"])
    except TasktreeError as error:
        return _schedule(request, 409, str(error), request["version"])
    return request.done("The rule is saved.", request.url("schedule", name=name))


def _backfill(request: AdminRequest) -> Response:
    """Running a schedule for each of its occurrences in a range, after showing how many those are."""
    with request.cache.reading() as site:
        schedule, now = site.catalog.find(request.needed("name")), int(clock.now())
        zone, (row,) = schedule.zone, schedules.rows(site, wanted=[schedule])
        first, last = request.moment("from", zone), request.moment("to", zone, end=True)
        if first is None:
            raise RefusalError(400, "Give the start of the range, such as 2027-03-01 or yesterday.")
        last = now if last is None else last
        span = f"{when(first, zone)} to {when(last, zone)}"
        if last < first:
            raise RefusalError(400, f"The range from {span} ends before it starts, so nothing was run.")
        if not (dues := running.times_between(schedule, first, last)):
            raise RefusalError(400, f"{schedule.title} has no occurrence from {span}, so nothing was run.")
        runs = counted(len(dues), "run")
        question = (
            f"Queue {runs} of {schedule.title}, due from {when(dues[0], zone)} to {when(dues[-1], zone)}?"
        )
        if ahead := sum(due > now for due in dues):
            question += f" The future holds {ahead:,} of them, which would run now and again when due."
        if request["chain"]:
            question += " The steps that follow it run for each of them too."
        if not row.enabled:
            question += " The schedule is disabled; they would run all the same."
        if not request.has_confirmed(question):
            # The range goes on as exact times, since "2h ago" will be another time when the answer comes.
            request.form |= {"from": clock.iso(first) or "", "to": clock.iso(last) or ""}
            return request.ask(question, f"Queue {runs}")
        queued = running.start(site, schedule, request.who, dues, chain=bool(request["chain"]))
        causes = chain_runs.will_not_run(site, queued)
    text = f"Queued {runs} of {schedule.title}."
    if skipped := next((job for job in queued if job.id in causes), None):
        text += f" {skipped.name} will not run: {causes[skipped.id]}."
    return request.done(text, request.url("schedule", name=schedule.key))


def _refused_in_place(handler: Handler, request: AdminRequest) -> Response:
    """Run a form's handler. If it refuses, show the schedule's page with the form's text and the message."""
    try:
        return handler(request)
    except TasktreeError as error:
        if request["card"] not in ("parameters", "backfill", "until"):
            raise
        return _schedule(request, status_of(error), str(error))


ROUTES = [
    page("schedule", _schedule),
    page("schedule", _save, "POST"),
    page("schedule/preview", _preview),
    page("schedules/run", functools.partial(_refused_in_place, run), "POST"),
    page("schedules/backfill", functools.partial(_refused_in_place, _backfill), "POST"),
    page("schedules/enable", functools.partial(_refused_in_place, switch), "POST"),
    page("schedules/disable", functools.partial(_refused_in_place, switch), "POST"),
]
