"""`tasktree run`."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tasktree.cli import common, words
from tasktree.cli.common import say
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.site import Site
    from tasktree.site.runs.jobs import JobRow
    from tasktree.store.records import JobRecord
    from tasktree.tasks.schedule import Schedule

app = typer.Typer()

_MOST_LINES = 20

Wait = Annotated[bool, typer.Option("--wait", help="Show the job's output and wait for its end.")]


@app.command(
    epilog=common.examples(
        "run Backup --wait",
        "run Archive --with days=7",
        "run Extract --chain --wait",
        "run Backup --here --pdb",
        "run Report --from 2026-12-01 --to yesterday",
    )
)
def run(
    name: common.Name,
    given: Annotated[
        list[str] | None,
        typer.Option(
            "--with", metavar="NAME=VALUE", help="A parameter's value for this run. Repeat it for more."
        ),
    ] = None,
    wait: Wait = False,
    chain: Annotated[
        bool,
        typer.Option("--chain", help="Have the steps behind it that have no Schedule of their own follow."),
    ] = False,
    here: Annotated[
        bool, typer.Option("--here", help="Run in this process, with no timeout or retry.")
    ] = False,
    pdb: Annotated[bool, typer.Option("--pdb", help="With --here: open the debugger if it fails.")] = False,
    start: Annotated[
        str | None, common.time_option(f"Run each occurrence since then: {common.TIME_HELP}.", "--from")
    ] = None,
    end: Annotated[str | None, common.time_option("The end of that range. Default: now.", "--to")] = None,
    yes: common.Yes = False,
    as_json: common.Json = False,
) -> None:
    """Run a schedule now, or for each occurrence in a range of the past.

    If an agent is up, the job is handed to it. Otherwise this command runs the job and waits.
    `Last run` does not move.
    """
    from tasktree.site.runs import running
    from tasktree.tasks.parameters import parse_overrides

    if pdb and not here:
        raise typer.BadParameter("it needs --here.", param_hint="--pdb")
    if end is not None and start is None:
        raise typer.BadParameter("it needs --from.", param_hint="--to")
    if here and start is not None:
        raise typer.BadParameter("it runs one job, so it does not go with --from.", param_hint="--here")
    if here and chain:
        raise typer.BadParameter("it runs one job, so it does not go with --chain.", param_hint="--here")
    with common.usage_of("--with"):
        overrides = parse_overrides(given or ())
    with common.open_site(about=name, with_steps=chain) as site:
        schedule = site.catalog.find(name)
        if overrides:
            from tasktree.site.tree.checking import check_overrides

            check_overrides(site, schedule, overrides)
        if here:
            rows = [_here(site, schedule, overrides, pdb, as_json)]
        else:
            dues = None if start is None else _backfill(schedule, start, end, yes)
            queued = []
            if dues != []:
                queued = running.start(site, schedule, common.who(), dues, overrides, chain=chain)
            rows = see_through(site, queued, wait, as_json)
    exit_with(rows, as_json)


def see_through(
    site: Site,
    queued: Sequence[JobRecord],
    wait: bool,
    as_json: bool,
    log_starts: Mapping[str, int] | None = None,
) -> list[JobRow]:
    from tasktree.cli.waiting import wait_for
    from tasktree.site.runs import chain_runs, jobs

    if wait or not site.agent_is_up():
        return wait_for(site, queued, sys.stderr if as_json else sys.stdout, log_starts)
    if not as_json:
        skipped = chain_runs.will_not_run(site, queued)
        to_run = [job for job in queued if job.id not in skipped]
        for job in to_run[:_MOST_LINES]:
            say(f"Queued {job.name} as {job.handle}; see `tasktree logs {job.handle} --follow`.")
        if rest := to_run[_MOST_LINES:]:
            say(f"Queued {timewords.counted(len(rest), 'more job')}; see `tasktree jobs`.")
        for name, cause in {job.name: skipped[job.id] for job in queued if job.id in skipped}.items():
            say(f"{name} will not run: {cause}.")
    return jobs.rows(site, queued)


def exit_with(rows: Sequence[JobRow], as_json: bool) -> None:
    if as_json:
        common.print_json_rows(rows)
    raise typer.Exit(1 if any(row.job.outcome not in (None, "succeeded") for row in rows) else 0)


def _backfill(schedule: Schedule, start: str, end: str | None, yes: bool) -> list[int]:
    from tasktree.site.runs.running import times_between

    zone, now = schedule.zone, int(clock.now())
    first = common.moment(start, zone, "--from")
    last = now if end is None else common.moment(end, zone, "--to", end=True)
    if last < first:
        raise typer.BadParameter(
            f"{timewords.absolute(first, zone)} is after the end of the range, {timewords.absolute(last, zone)}.",
            param_hint="--from",
        )
    dues = times_between(schedule, first, last)
    if not dues:
        common.note(f"{schedule.name} has no occurrence in that range, so nothing was run.")
        return dues
    common.note(
        f"{schedule.name} has {timewords.counted(len(dues), 'run')} in that range, "
        f"due from {timewords.absolute(dues[0], zone)} to {timewords.absolute(dues[-1], zone)} ({zone})."
    )
    if ahead := sum(due > now for due in dues):
        common.note(f"The future holds {ahead:,} of them, which would run now and again when due.")
    common.confirm("Nothing was run.", yes=yes)
    return dues


def _here(site: Site, schedule: Schedule, overrides: dict[str, Any], debug: bool, as_json: bool) -> JobRow:
    from tasktree.agent.in_process import run_here
    from tasktree.site.runs import jobs, running

    site.writable_store()
    add_job = functools.partial(running.add_for_here, site, schedule, common.who(), overrides)
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        job, failure = run_here(site.settings, add_job)
        if failure and debug:
            _post_mortem(failure)
    row = jobs.one(site, job.handle)[0]
    common.note(words.ending(row.job))
    return row


def _post_mortem(error: BaseException) -> None:
    import pdb

    # Open the debugger on an error. One from importing the Type is wrapped, and has the user's frames in its cause.
    cause = error.__cause__ if isinstance(error, TasktreeError) else None
    pdb.post_mortem((cause or error).__traceback__)
