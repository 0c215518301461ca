"""The jobs, and one job."""

from __future__ import annotations

import codecs
import functools
import json
import re
from typing import NamedTuple

from starlette.responses import Response
from starlette.routing import Route

from tasktree.admin.request import AdminRequest, json_answer
from tasktree.admin.routes import page
from tasktree.admin.selection import OUTCOMES, job_filter
from tasktree.site import jobs, running
from tasktree.site.activity import Activity
from tasktree.store import browsing, schedules, statistics
from tasktree.store.records import FAILURES, Stage
from tasktree.terminal import printable

_PAGE = 50
_ACTIVE_PAGE = 25
_REACH = 200_000
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?:[ \t].*\n)+.*", re.MULTILINE)


class Section(NamedTuple):
    rows: list[jobs.JobRow]
    total: int
    start: int
    size: int = _ACTIVE_PAGE


def _jobs(activity: Activity, request: AdminRequest) -> Response:
    wanted, store = job_filter(request), request.cache.site.store
    sections = {}
    with store.read() as tx:
        for name in ("running", "queued"):
            start = request.number(name)
            found, total = browsing.active(
                tx, wanted, started=name == "running", limit=_ACTIVE_PAGE, offset=start
            )
            sections[name] = Section(jobs.rows_of(store, tx, found), total, start)
        reach = _REACH if wanted.series is None else None
        past = browsing.finished(tx, wanted, limit=_PAGE, before=request.number("before"), reach=reach)
        finished, stages = jobs.rows_of(store, tx, past.jobs), statistics.stages(tx)
    started = stages[Stage.CLAIMED] + stages[Stage.RUNNING]
    return request.page(
        "jobs",
        **sections,
        finished=finished,
        older=past.older,
        started=started,
        waiting=sum(stages.values()) - started,
        hours=activity.hours(store),
        outcomes=OUTCOMES,
        filtered=bool(wanted.conditions()),
        refresh=request.number("refresh", 5, most=86400),
    )


def _job(request: AdminRequest) -> Response:
    row, status = jobs.one(request.cache.site, request["handle"])
    with request.cache.site.store.read() as tx:
        known = schedules.identities_by(tx, "series", [row.job.series])  # Its file may have moved since.
    log, position, complete = _log_from(request, 0)
    tracebacks = _TRACEBACK.findall(log) if status.outcome in FAILURES else []
    return request.page(
        "job",
        job=row.job,
        row=row,
        schedule_key=known[0].key if known else None,
        messages=status.messages,
        result=None if status.result is None else json.dumps(status.result, indent=2, ensure_ascii=False),
        traceback=tracebacks[-1] if tracebacks else None,
        log=log,
        position=None if complete else position,
        refresh=0 if row.job.stage is None else 1,
    )


def _log(request: AdminRequest) -> Response:
    text, position, complete = _log_from(request, request.number("position"))
    return json_answer({"text": printable(text), "position": position, "complete": complete})


def _log_from(request: AdminRequest, position: int) -> tuple[str, int, bool]:
    """A character that has only begun is left for the next time."""
    part = jobs.log(request.cache.site, request["handle"], position)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(part.data, part.complete)
    return _COLOURS.sub("", text), part.position - len(decoder.getstate()[0]), part.complete


def _cancel(request: AdminRequest) -> Response:
    job = jobs.cancel(request.cache.site, request["handle"], request.who)
    waited = job.stage is not None and job.stage < Stage.CLAIMED
    return request.done(f"{job.name} is cancelled." if waited else f"{job.name} has been asked to stop.")


def _again(request: AdminRequest) -> Response:
    with request.cache.reading() as site:
        job, *_ = running.repeat(site, request["handle"], request.who)
    return request.done(f"{job.name} was queued again.", request.url(f"jobs/{job.handle}"))


def routes() -> list[Route]:
    return [
        page("jobs", functools.partial(_jobs, Activity())),
        page("jobs/{handle}", _job),
        page("jobs/{handle}/log", _log),
        page("jobs/{handle}/cancel", _cancel, "POST"),
        page("jobs/{handle}/again", _again, "POST"),
    ]
