"""Running a schedule for each of its occurrences in a range, after showing how many those are."""

from __future__ import annotations

from starlette.responses import Response

from tasktree.admin.bodies import RefusalError
from tasktree.admin.request import AdminRequest
from tasktree.host import clock
from tasktree.site.runs import chain_runs, running
from tasktree.site.tree import schedules
from tasktree.text.timewords import counted, when


def backfill(request: AdminRequest) -> Response:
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
