"""The jobs, and one job."""

from __future__ import annotations

import codecs
import functools
import json
from typing import NamedTuple

from starlette.responses import Response
from starlette.routing import Route

from tasktree.admin.bodies import RefusalError
from tasktree.admin.pages.schedules import ask_if_disabled
from tasktree.admin.request import AdminRequest, json_answer
from tasktree.admin.routes import page
from tasktree.errors import TasktreeError
from tasktree.host.terminal import drawn
from tasktree.site.owed import requeueing
from tasktree.site.runs import cancelling, job_lists, jobs, work_items
from tasktree.site.runs.activity import ActivityCounts
from tasktree.site.runs.jobs import LogPart
from tasktree.site.search import SearchError
from tasktree.text.timewords import when

_PAGE = 50
_ACTIVE_PAGE = 25
_SEARCHED_AT_ONCE = 200_000
_LONGEST_OPEN_LINE = 64 * 1024


class LogText(NamedTuple):
    """A job's log as a terminal would show it: a progress bar that redraws itself is one line."""

    text: str
    """What will not change any more."""
    open_line: str
    """The last line so far, which the job may still redraw. It is sent again until it ends."""
    position: int
    """Where to go on from: the start of the open line."""
    complete: bool


def log_text(part: LogPart) -> LogText:
    data = part.data
    if part.complete:
        return LogText(drawn(data.decode(errors="replace")), "", part.position, True)
    closed = resume = data.rfind(b"\n") + 1
    if len(data) - closed > _LONGEST_OPEN_LINE:
        # Do not read a long line again at every poll: go on from its last redrawing, or from its end.
        resume = data.rfind(b"\r", len(data) - _LONGEST_OPEN_LINE, -1)
        if resume < 0:
            closed = resume = _whole_characters(data)
    open_line = data[closed : _whole_characters(data)].decode(errors="replace")
    text = drawn(data[:closed].decode(errors="replace"))
    return LogText(text, drawn(open_line), part.position - (len(data) - resume), False)


def _whole_characters(data: bytes) -> int:
    """The length without a last character that has only begun."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(data[-4:])
    return len(data) - len(decoder.getstate()[0])


def _jobs(activity: ActivityCounts, request: AdminRequest) -> Response:
    site = request.site
    around = {"summary": activity.summary(site), "outcomes": job_lists.OUTCOMES}
    try:
        wanted = request.job_filter()
        if wanted.since is not None and wanted.until is not None and wanted.until < wanted.since:
            first, last = (when(each, site.settings.time_zone) for each in (wanted.since, wanted.until))
            raise RefusalError(400, f"Until ({last}) is earlier than Since ({first}).")
    except (RefusalError, SearchError) as error:
        return request.page("jobs", 400, **around, filtered=True, refusal=str(error))
    reach = _SEARCHED_AT_ONCE if wanted.series is None else None
    with job_lists.snapshot(site, wanted) as lists:
        running = lists.active(started=True, start=request.number("running"), size=_ACTIVE_PAGE)
        queued = lists.active(started=False, start=request.number("queued"), size=_ACTIVE_PAGE)
        finished = lists.finished(size=_PAGE, before=request.number("before"), reach=reach)
    return request.page(
        "jobs",
        running=running,
        queued=queued,
        finished=finished,
        **around,
        wanted=wanted,
        filtered=any(wanted),
        refresh=request.number("refresh", 5, most=86400),
    )


def _job(request: AdminRequest) -> Response:
    row, status = jobs.one(request.site, request["handle"])
    finished, schedule = row.job.stage is None, None
    if row.job.schedule:
        with request.cache.reading() as site:
            schedule = jobs.schedule_of(site, row.job)
    item_type = schedule.work_item_type if schedule and finished else None
    return request.page(
        "job",
        job=row.job,
        row=row,
        schedule=schedule,
        set_aside=work_items.set_aside_count(request.site, item_type) if item_type else 0,
        **jobs.particulars(request.site, row.job)._asdict(),
        messages=status.messages,
        result=None if status.result is None else json.dumps(status.result, indent=2, ensure_ascii=False),
        # The script follows the log by itself, so a refresh need not carry it.
        log=None if request.is_refresh else log_text(jobs.log(request.site, row.job.handle)),
        refresh=10 if finished else 1,
    )


def _log(request: AdminRequest) -> Response:
    part = jobs.log(request.site, request["handle"], request.number("position"))
    return json_answer(log_text(part)._asdict())


def _cancel(request: AdminRequest) -> Response:
    active = cancelling.of_handles(request.site, [request["handle"]])
    cancelling.cancel_active(request.site, active, request.who)
    job = jobs.one(request.site, request["handle"])[0].job
    endings = {None: "has been asked to stop", "cancelled": "is cancelled"}
    what = endings.get(job.outcome, "is not run again, and stays as it had ended")
    return request.done(f"{job.name} ({job.handle}) {what}.")


def _again(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        job = jobs.one(site, request["handle"])[0].job
        if request.number("attempt", job.attempt) != job.attempt:
            raise TasktreeError(
                f"Nothing was queued: {job.name} has been run again since that page was loaded."
            )
        schedule = jobs.schedule_of(site, job)
        if schedule and (question := ask_if_disabled(request, site, schedule)):
            return question
        job = requeueing.retry_one(site, request["handle"], request.who)
    due = f", for its time of {when(job.due, schedule.zone)}" if schedule and job.due else ""
    return request.done(
        f"{job.name} was queued again{due}.", None if request["stay"] else request.url(f"jobs/{job.handle}")
    )


def routes() -> list[Route]:
    return [
        page("jobs", functools.partial(_jobs, ActivityCounts())),
        page("jobs/{handle}", _job),
        page("jobs/{handle}/log", _log),
        page("jobs/{handle}/cancel", _cancel, "POST"),
        page("jobs/{handle}/again", _again, "POST"),
    ]
