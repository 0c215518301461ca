"""The jobs, and one job."""

from __future__ import annotations

import codecs
import functools
import json
import re
from typing import NamedTuple

from starlette.responses import Response
from starlette.routing import Route

from tasktree.admin.pages.activity import Activity
from tasktree.admin.routes import page
from tasktree.admin.selection import OUTCOMES, job_filter
from tasktree.admin.visit import Visit, json_answer
from tasktree.site import jobs, running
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


def _jobs(activity: Activity, visit: Visit) -> Response:
    wanted, store = job_filter(visit), visit.live.site.store
    sections = {}
    with store.read() as tx:
        for name in ("running", "queued"):
            start = visit.number(name)
            found, total = browsing.active(
                tx, wanted, started=name == "running", limit=_ACTIVE_PAGE, offset=start
            )
            sections[name] = Section(jobs.rows_of(store, tx, found), total, start)
        reach = _REACH if wanted.series is None else None
        past = browsing.finished(tx, wanted, limit=_PAGE, before=visit.number("before"), reach=reach)
        finished, stages = jobs.rows_of(store, tx, past.jobs), statistics.stages(tx)
    started = stages[Stage.CLAIMED] + stages[Stage.RUNNING]
    return visit.page(
        "jobs",
        **sections,
        finished=finished,
        older=past.older,
        started=started,
        waiting=sum(stages.values()) - started,
        hours=activity.hours(store),
        outcomes=OUTCOMES,
        filtered=bool(wanted.conditions()),
        refresh=visit.number("refresh", 5, most=86400),
    )


def _job(visit: Visit) -> Response:
    row, status = jobs.one(visit.live.site, visit["handle"])
    with visit.live.site.store.read() as tx:
        known = schedules.identities_by(tx, "series", [row.job.series])  # Its file may have moved since.
    log, position, complete = _log_from(visit, 0)
    tracebacks = _TRACEBACK.findall(log) if status.outcome in FAILURES else []
    return visit.page(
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


def _log(visit: Visit) -> Response:
    text, position, complete = _log_from(visit, visit.number("position"))
    return json_answer({"text": printable(text), "position": position, "complete": complete})


def _log_from(visit: Visit, position: int) -> tuple[str, int, bool]:
    """A character that has only begun is left for the next time."""
    part = jobs.log(visit.live.site, visit["handle"], position)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(part.data, part.complete)
    return _COLOURS.sub("", text), part.position - len(decoder.getstate()[0]), part.complete


def _cancel(visit: Visit) -> Response:
    job = jobs.cancel(visit.live.site, visit["handle"], visit.who)
    waited = job.stage is not None and job.stage < Stage.CLAIMED
    return visit.done(f"{job.name} is cancelled." if waited else f"{job.name} has been asked to stop.")


def _again(visit: Visit) -> Response:
    with visit.live.reading() as site:
        job, *_ = running.repeat(site, visit["handle"], visit.who)
    return visit.done(f"{job.name} was queued again.", visit.url(f"jobs/{job.handle}"))


def routes() -> list[Route]:
    return [
        page("jobs", functools.partial(_jobs, Activity())),
        page("jobs/{handle}", _job),
        page("jobs/{handle}/log", _log),
        page("jobs/{handle}/cancel", _cancel, "POST"),
        page("jobs/{handle}/again", _again, "POST"),
    ]
