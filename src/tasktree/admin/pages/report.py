"""Each task's runs in a period by verdict, and retrying or dismissing what is owed."""

from __future__ import annotations

from starlette.responses import Response

from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import AdminRequest
from tasktree.admin.routes import page
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.site.owed import dismissing, report, requeueing, retrying
from tasktree.site.owed.report import Verdict
from tasktree.site.runs import cancelling
from tasktree.tasks.naming import UnknownScheduleError
from tasktree.text.timewords import counted

_PAGE = 100
_MOST_NAMED = 10
_ONLY_THE_LATEST = "Where a success covers the earlier runs, only the latest is run."


def _report(request: AdminRequest) -> Response:
    name, start = request["name"].strip() or None, request.number("start")
    try:
        period = request.period().or_last_day(clock.now())
        with request.cache.reading() as site:
            rows, owes_outside = report.report(site, name, period), report.owes_outside(site, name, period)
            notes = report.not_yet_recorded(site, name)
    except (RefusalError, UnknownScheduleError) as error:
        return request.page("report", 400, refusal=str(error))
    return request.page(
        "report",
        rows=rows[start : start + _PAGE],
        paging={"total": len(rows), "start": start, "size": _PAGE},
        verdicts=list(Verdict),
        totals={verdict: sum(row.counts[verdict] for row in rows) for verdict in Verdict},
        period=period,
        # The buttons carry exact times, since "2h ago" will be another time when they are pressed.
        exact={"since": clock.iso(period.since), "until": clock.iso(period.until)},
        owes_outside=owes_outside,
        notes=notes,
    )


def _retry(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        plan = retrying.of_period(site, request["name"] or None, request.period())
        if not plan.chosen:
            raise TasktreeError(" ".join(["There is nothing to retry.", *plan.left_out[:_MOST_NAMED]]))
        tasks, runs = plan.by_task(), counted(plan.size, "run")
        named = [f"{each.runs:,} of {each.task.name}" for each in tasks[:_MOST_NAMED]]
        question = f"Queue {runs}: {', '.join(named)}{' and more' if tasks[_MOST_NAMED:] else ''}? "
        question += " ".join([_ONLY_THE_LATEST, *plan.left_out[:_MOST_NAMED]])
        if (plan.size > 1 or any(each.task.state for each in tasks)) and not request.has_confirmed(question):
            return request.ask(question, f"Queue {runs}")
        queued = requeueing.carry_out(site, plan, request.who)
    return request.done(f"Queued {counted(len(queued), 'run')} again.")


def _dismiss(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        if request["handle"]:
            owed = dismissing.of_handles(site, [request["handle"]])
        else:
            owed = dismissing.of_name(site, request.needed("name"), request.period())
        if not owed:
            raise TasktreeError("There is nothing to dismiss.")
        runs = counted(dismissing.runs_in(owed), "owed run")
        question = f"Dismiss {runs} of {owed[-1].name}? What is dismissed counts as waived, and is not run."
        if not request.has_confirmed(question):
            return request.ask(question, "Dismiss")
        dismissing.dismiss(site, owed, request.who)
    return request.done(f"Dismissed {runs} of {owed[-1].name}.")


def _cancel(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        active = cancelling.of_name(site, request.needed("name"))
        cancelled = cancelling.cancel_active(site, active, request.who)
    return request.done(f"Cancelled {counted(len(cancelled), 'job')}.")


ROUTES = [
    page("report", _report),
    page("report/retry", _retry, "POST"),
    page("report/dismiss", _dismiss, "POST"),
    page("report/cancel", _cancel, "POST"),
    page("jobs/{handle}/dismiss", _dismiss, "POST"),
]
