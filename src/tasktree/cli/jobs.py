"""`history`, `jobs` and `logs`."""

from __future__ import annotations

import contextlib
import json
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from tasktree.cli import common, tables
from tasktree.cli.common import TABLE_LIMIT, say
from tasktree.host import clock
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.settings import Settings
    from tasktree.site.runs.jobs import CurrentJobs, JobRow
    from tasktree.store.records import JobRecord

app = typer.Typer()

_REFRESH = 0.25
_BAR = 12
_NO_JOBS = "No jobs yet. `tasktree agent` runs what is due, and `tasktree run NAME` runs a schedule now."

Outcomes = Literal["succeeded", "failed", "timed_out", "cancelled", "interrupted", "skipped", "failures"]


@app.command(
    epilog=common.examples(
        "history", "history Backup --limit 5", "history --outcome failures --since yesterday"
    )
)
def history(
    name: Annotated[str | None, common.name_argument("A schedule, or a one-off job's name.")] = None,
    limit: common.Limit = None,
    outcome: Annotated[
        Outcomes | None,
        typer.Option(
            case_sensitive=False,
            metavar="OUTCOME",
            help=f"Only those: {', '.join(get_args(Outcomes))}. "
            "The last is failed, timed_out and interrupted together.",
        ),
    ] = None,
    since: Annotated[
        str | None, common.time_option(f"Only those that ended since then: {common.TIME_HELP}.")
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Finished jobs and skipped runs, newest first."""
    from tasktree.site.runs.jobs import finished

    cut = limit is None and not as_json
    with common.open_site(about=name) as site:
        zone = site.settings.time_zone
        start = None if since is None else common.moment(since, zone, "--since")
        rows = finished(site, name, TABLE_LIMIT + 1 if cut else limit, outcome, start)
    if as_json:
        common.print_json_rows(rows)
    elif rows:
        _print_history(rows[:TABLE_LIMIT] if cut else rows, site.settings)
        if cut and len(rows) > TABLE_LIMIT:
            common.note(f"\nThese are the latest {TABLE_LIMIT}; --limit shows more.")
    elif outcome or since:
        say("No finished job matches.")
    else:
        say(_NO_JOBS if name is None else f"{name} has no finished job; `tasktree why` can say why.")


def _print_history(rows: Sequence[JobRow], settings: Settings) -> None:
    zone = settings.time_zone
    today = timewords.absolute(clock.now(), zone)[:11]
    cells = (
        (
            job.handle,
            _name(job, settings),
            tables.status(str(job.outcome)),
            tables.status(verdict.value),
            timewords.absolute(job.started or job.due or job.ended, zone).removeprefix(today),
            timewords.took(job.ended - job.started) if job.ended and job.started else "-",
            _reason(job),
        )
        for job, _, verdict in rows
    )
    tables.print_table(("Handle", "Name", "Outcome", "Verdict", "Time", "Took", "Reason"), cells)


def _name(job: JobRecord, settings: Settings) -> str:
    from tasktree.site.runs.jobs import folder_of

    name = "/".join(filter(None, (folder_of(job, settings), job.name)))
    return f"{name} ({job.slot})" if job.slot else name


def _reason(job: JobRecord) -> str:
    parts = (
        job.reason,
        f"({job.skips:,} runs)" if job.skips and job.skips > 1 else "",
        f"(attempt {job.attempt})" if job.attempt > 1 else "",
    )
    return " ".join(filter(None, parts))


@app.command(epilog=common.examples("jobs", "jobs --watch"))
def jobs(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date until Ctrl-C.")] = False,
    as_json: common.Json = False,
) -> None:
    """Running, queued and recently finished jobs."""
    from tasktree.site.runs.jobs import current

    with common.open_site() as site:
        if watch:
            with contextlib.suppress(KeyboardInterrupt):
                _watch(site.settings, as_json)
            return
        rows, left_out = current(site, None if as_json else TABLE_LIMIT)
        if as_json:
            common.print_json_rows(rows)
            return
        print(_table(rows, left_out, site.settings))
        if any(row.state == "queued" for row in rows) and not site.agent_is_up():
            common.note("\nNo agent is up; queued jobs wait for `tasktree agent`.")


def _watch(settings: Settings, as_json: bool) -> None:
    """Redraws in a terminal. Otherwise prints again after each change, in JSON as one array a line."""
    from rich.live import Live
    from rich.text import Text

    console = tables.console()
    if console.is_terminal and not as_json:
        with Live(console=console, auto_refresh=False, vertical_overflow="crop") as live:
            for rows, left_out in _polled(settings, TABLE_LIMIT):
                shown = rows[: max(console.height - 3, 1)]
                active = sum(row.job.stage is not None for row in rows) + left_out
                footer = f"{timewords.counted(active, 'job')} running or queued. Ctrl-C ends the watch."
                live.update(Text.from_ansi(f"{_table(shown, 0, settings)}\n{footer}"), refresh=True)
    before = None
    for found in _polled(settings, None if as_json else TABLE_LIMIT):
        if found != before:
            data = [row.as_json() for row in found.rows]
            print(json.dumps(data) if as_json else _table(*found, settings) + "\n", flush=True)
        before = found


def _polled(settings: Settings, most_queued: int | None) -> Iterator[CurrentJobs]:
    from tasktree.site import Site
    from tasktree.site.runs.jobs import current

    while True:
        with Site(settings) as site:  # Anew each time, as there may be no store yet.
            found = current(site, most_queued)
        yield found
        time.sleep(_REFRESH)


def _table(rows: Sequence[JobRow], left_out: int, settings: Settings) -> str:
    if not rows:
        return _NO_JOBS
    now, zone = clock.now(), settings.time_zone
    marks = "█░" if tables.has_unicode() and tables.is_terminal() else "#-"

    def when(job: JobRecord) -> str:
        if job.stage is None:
            return timewords.relative(job.ended, now, zone)
        if job.started and job.agent:
            return f"for {timewords.length(max(now - job.started, 0))}"
        return timewords.relative(job.ready_at, now, zone)

    cells = (
        (
            job.handle,
            _name(job, settings),
            tables.status(job.outcome if job.stage is None and job.outcome else state.value),
            when(job),
            _progress(job, marks),
            job.server or job.pinned or "-",
        )
        for job, state, _ in rows
    )
    lines = list(
        tables.table_lines(("Handle", "Name", "State", "When", "Progress", "Server"), cells, ["Server"])
    )
    if left_out:
        lines.append(f"\nLeft out: {timewords.counted(left_out, 'more queued job')}; --json lists all.")
    return "\n".join(lines)


def _progress(job: JobRecord, marks: str) -> str:
    done = job.processed or 0
    if not job.total:
        return f"{done:,}" if done else "-"
    filled = min(max(done * _BAR // job.total, 0), _BAR)
    bar = "" if job.stage is None else f"{marks[0] * filled}{marks[1] * (_BAR - filled)} "
    return f"{bar}{done:,}/{job.total:,}"


@app.command(epilog=common.examples("logs 9e3779b97f", "logs Backup --follow"))
def logs(
    handle: Annotated[
        str, typer.Argument(help="A job's handle, or a schedule's or job's name for its latest job.")
    ],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends.")] = False,
    as_json: common.Json = False,
) -> None:
    """What a job printed and logged.

    Its result and outcome are on stderr, and so is the call of a task that code started.
    """
    from tasktree.cli.waiting import POLL, LogPrinter
    from tasktree.site.runs.jobs import handle_for, log, one, particulars
    from tasktree.store.records import id_of

    with common.open_site(about=handle if id_of(handle) is None else None) as site:
        handle = handle_for(site, handle)
        if as_json:
            while follow and one(site, handle)[0].job.stage is not None:
                time.sleep(POLL)
            row, status = one(site, handle)
            text = log(site, handle).data.decode(errors="backslashreplace")
            common.print_json(
                [row.as_json() | {"log": text, "messages": status.messages, "result": status.result}]
            )
            return
        if (job := one(site, handle)[0].job).options:
            common.note(f"Call: {particulars(site, job).overrides}")
        printer = LogPrinter(site, [handle], sys.stdout)
        while not printer.poll():
            if not follow:
                printer.end_line()
                common.note(f"The job is {one(site, handle)[0].state}; --follow waits for more.")
                return
            time.sleep(POLL)
