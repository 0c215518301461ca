"""`status`, `report`, `retry`, `dismiss` and `cancel`: what needs a person, and what to do about it."""

from __future__ import annotations

import contextlib
import itertools
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common, run, tables
from tasktree.cli.common import say
from tasktree.errors import ProblemsError
from tasktree.host import clock
from tasktree.host.garbage import collector_paused
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.site import Site
    from tasktree.site.health.trouble import Trouble
    from tasktree.site.owed.report import Period, ReportRow, Verdict
    from tasktree.site.owed.retrying import RetryPlan
    from tasktree.store.records import JobRecord

app = typer.Typer()

_MOST_LINES = 20
_CAUSES_SHOWN = 3
_TASK_HELP = "A schedule, or the name or Type of jobs from code."

Since = Annotated[str | None, common.time_option(f"The period's start: 24h, or {common.TIME_HELP}.")]
Until = Annotated[str | None, common.time_option("The period's end. Default: now.")]
_TARGETS = common.name_argument(f"Jobs' handles, or one task. {_TASK_HELP}", "HANDLE... | NAME")


@app.command(epilog=common.examples("status", "status --json"))
def status(as_json: common.Json = False) -> None:
    """How the site is doing, and all that needs a person.

    The exit code is 1 if anything does.
    """
    from tasktree.site import StoreError
    from tasktree.site.health import trouble

    try:
        with common.whole_site() as site:
            with contextlib.suppress(StoreError):  # The list of trouble reports the store.
                site.read_saved_on_demand()
            found = trouble.current(site)
            if not as_json:
                _print_site(site)
    except ProblemsError as error:  # The config is broken.
        found = [trouble.Trouble(trouble.TroubleKind.INVALID, str(problem)) for problem in error.problems]
    if as_json:
        common.print_json_rows(found)
    else:
        _print_trouble(found)
    raise typer.Exit(1 if found else 0)


def _print_site(site: Site) -> None:
    from tasktree.site import StoreError
    from tasktree.site.health import trouble

    say(f"Site       {site.settings.folder}")
    try:
        facts = trouble.summary(site)
    except StoreError:  # The list of trouble reports the store.
        print()
        return
    off = f", {facts.disabled:,} disabled" if facts.disabled else ""
    say(f"Store      {facts.store}")
    say(f"Agents     {', '.join(facts.servers) or 'none'}")
    say(f"Schedules  {facts.schedules:,}{off}")
    unknown = f", {facts.unknown:,} with an agent that does not answer" if facts.unknown else ""
    say(f"Jobs       {facts.running:,} running, {facts.queued:,} queued{unknown}\n")


def _print_trouble(found: Sequence[Trouble]) -> None:
    if not found:
        say("Nothing needs attention.", tables.STYLES["succeeded"])
        return
    now = clock.now()
    rows: list[tuple[object, ...]] = []
    for kind, group in itertools.groupby(found, lambda each: each.kind):
        same = list(group)
        for each in same[:_MOST_LINES]:
            since = timewords.distance(min(each.since, now), now) if each.since else "-"
            rows.append((tables.status(kind.value), since, each.message))
        if more := same[_MOST_LINES:]:
            rows.append(
                (tables.status(kind.value), "", f"... and {len(more):,} more; --json shows them all.")
            )
    tables.print_table(("Trouble", "Since", "What"), rows)


@app.command(
    epilog=common.examples("report", "report Backup --since 7d", "report --since 22:00 --until 06:00")
)
def report(
    name: Annotated[str | None, common.name_argument(_TASK_HELP)] = None,
    since: Since = None,
    until: Until = None,
    as_json: common.Json = False,
) -> None:
    """Each task's runs in a period, by default the last 24 hours: done, pending, waived, covered or owed.

    The exit code is 1 if any is owed, or was due and has no record yet.
    """
    from tasktree.site.owed import report as reports

    with common.whole_site(about=name) as site:
        if not name:
            site.read_saved_on_demand()
        period = _period(site, since, until).or_last_day(clock.now())
        rows = reports.report(site, name, period)
        if as_json:
            common.print_json_rows(rows)
        else:
            _print_report(site, name, period, rows)
        if unrecorded := reports.due_without_record(site, name, period):
            names = ", ".join(unrecorded[:_MOST_LINES]) + (" and more" if unrecorded[_MOST_LINES:] else "")
            common.note(f"\nRuns of {names} were due in this period and have no record yet.")
    raise typer.Exit(1 if unrecorded or any(row.counts[reports.Verdict.OWED] for row in rows) else 0)


def _print_report(site: Site, name: str | None, period: Period, rows: Sequence[ReportRow]) -> None:
    from tasktree.site.owed.report import Verdict, not_yet_recorded, owes_outside

    first, last = (each and timewords.absolute(each, site.settings.time_zone) for each in period)
    say(f"From {first} to {last or 'now'}{'' if rows else ', there were no runs.'}")
    if rows:
        print()
        timed = ["Deadlines"] if any(row.deadlines for row in rows) else []
        verdicts = list(Verdict)
        headings = ("Task", *(verdict.capitalize() for verdict in verdicts), *timed, "Causes")
        tables.print_table(headings, (_report_cells(row, verdicts, bool(timed)) for row in rows))
    removed = [row for row in rows if row.task.state == "removed" and row.counts[Verdict.OWED]]
    if owed := sum(row.counts[Verdict.OWED] for row in rows if row.task.state != "removed"):
        words = ["tasktree", "retry", *filter(None, [name]), "--since", first or ""]
        command = shlex.join([*words, "--until", last] if last else words)
        common.note(f"\nOwed: {timewords.counted(owed, 'run')}. To make up for that: {command}")
    for task, counts, *_ in removed[:_MOST_LINES]:
        runs = timewords.counted(counts[Verdict.OWED], "run")
        command = f"tasktree dismiss {shlex.quote(task.name)}"
        common.note(f"\n{task.name} owes {runs}, but its schedule is gone. To let that go: {command}")
    for sentence in not_yet_recorded(site, name):
        common.note(f"\n{sentence}")
    if owes_outside(site, name, period):
        common.note("\nRuns outside this period are owed; widen it with --since, or see `tasktree status`.")


def _report_cells(row: ReportRow, verdicts: Sequence[Verdict], with_deadlines: bool) -> Iterator[object]:
    task, counts, causes, score = row
    yield f"{task.name} ({task.state})" if task.state else task.name
    for each in verdicts:
        yield tables.Styled(f"{counts[each]:,}", "red" if each == "owed" else "") if counts[each] else "-"
    if with_deadlines:
        yield tables.Styled(str(score or "-"), "red" if score and score.missed else "")
    yield "; ".join(f"{runs:,} {verdict}: {cause}" for verdict, cause, runs in causes[:_CAUSES_SHOWN])


@app.command(
    epilog=common.examples(
        "retry 9e3779b97f --wait", "retry Backup", "retry --since 12h --dry-run", "retry Export --all --yes"
    )
)
def retry(
    targets: Annotated[list[str] | None, _TARGETS] = None,
    since: Since = None,
    until: Until = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Take each owed run, and the covered ones too.")
    ] = False,
    dry_run: common.DryRun = False,
    yes: common.Yes = False,
    wait: run.Wait = False,
    as_json: common.Json = False,
) -> None:
    """Run jobs again, or all that a task, a period or the whole site owes.

    Each run keeps its due time and parameters, and uses today's code. The steps that were skipped behind it follow.
    Where a success would cover the earlier runs, only the latest is taken.
    If an agent is up, the jobs are handed to it. Otherwise this command runs them and waits.
    """
    from tasktree.site.owed import requeueing, retrying
    from tasktree.site.runs import jobs

    with common.open_site() as site:
        handles, name = _handles_or_name(site, targets or [])
        if handles and (since or until):
            raise typer.BadParameter("a period does not go with handles.", param_hint="--since or --until")
        with collector_paused(freeze=True):
            if targets:
                _read_only_for(site, handles, name)
            else:
                site.read_saved_on_demand()
            if handles:
                plan = retrying.of_handles(site, handles, everything=everything)
            else:
                plan = retrying.of_period(site, name, _period(site, since, until), everything=everything)
        if dry_run or not handles:
            _show_plan(site, plan, on_stdout=dry_run and not as_json)
        if dry_run:
            if as_json:
                common.print_json(plan.as_json())
            return
        if plan.size > 1 and not handles:
            common.confirm("Nothing was run.", yes=yes)
        shown = [each.record.handle for each in plan.chosen] if wait or not site.agent_is_up() else []
        earlier_output = {handle: jobs.log_length(site, handle) for handle in shown}
        queued = requeueing.carry_out(site, plan, common.who())
        rows = run.see_through(site, queued, wait, as_json, earlier_output)
    run.exit_with(rows, as_json)


def _show_plan(site: Site, plan: RetryPlan, *, on_stdout: bool) -> None:
    def at(moment: float) -> str:
        return timewords.absolute(moment, site.settings.time_zone)

    rows = (
        (task.name, f"{runs:,}", at(first) if first == last else f"{at(first)} to {at(last)}", cause)
        for task, runs, first, last, cause in plan.by_task()
    )
    with contextlib.redirect_stdout(sys.stdout if on_stdout else sys.stderr):
        if plan.chosen:
            tables.print_table(("Task", "Runs", "Due", "Latest cause"), rows)
        for line in plan.left_out if plan.chosen else [*plan.left_out, "There is nothing to retry."]:
            say(line)


@app.command(epilog=common.examples("dismiss 9e3779b97f", "dismiss Backup --yes"))
def dismiss(targets: Annotated[list[str], _TARGETS], yes: common.Yes = False) -> None:
    """Say that owed runs have been seen and are not to run.

    They count as waived, and so do the steps that were skipped behind them.
    """
    from tasktree.site.owed import dismissing

    with common.open_site() as site:
        handles, name = _handles_or_name(site, targets)
        _read_only_for(site, handles, name)
        owed = dismissing.of_handles(site, handles) if name is None else dismissing.of_name(site, name)
        if name and (runs := dismissing.runs_in(owed)) > 1:
            common.note(f"{name} owes {runs:,} runs, which would be dismissed.")
            common.confirm("Nothing was dismissed.", yes=yes)
        dismissed = dismissing.dismiss(site, owed, common.who())
    names = name or ", ".join(dict.fromkeys(job.name for job in owed))
    if runs := dismissing.runs_in(dismissed):
        say(f"Dismissed {timewords.counted(runs, 'run')} of {names}.")
    else:
        say(f"There is nothing to dismiss for {names}.")


@app.command(epilog=common.examples("cancel 9e3779b97f", "cancel Report --yes"))
def cancel(targets: Annotated[list[str], _TARGETS], yes: common.Yes = False) -> None:
    """Cancel queued or running jobs. With a name, all of that task's, which stops a backfill.

    A running one is asked to stop, and killed five seconds later.
    A further attempt that has not begun leaves its job as it had ended.
    """
    from tasktree.site.runs import cancelling

    with common.open_site() as site:
        handles, name = _handles_or_name(site, targets)
        if name:
            site.read_only_for(name)
        active = cancelling.of_handles(site, handles) if name is None else cancelling.of_name(site, name)
        if name and len(active) > 1:
            common.note(f"{name} has {len(active):,} jobs queued or running, which would be cancelled.")
            common.confirm("Nothing was cancelled.", yes=yes)
        cancelled = cancelling.cancel_active(site, active, common.who())
    for job in cancelled[:_MOST_LINES]:
        say(_cancellation(job))
    if rest := cancelled[_MOST_LINES:]:
        say(f"Cancelled {timewords.counted(len(rest), 'more job')}.")
    if not cancelled:
        say(f"No job of {name} is queued or running." if name else "The job had just finished.")


def _cancellation(job: JobRecord) -> str:
    subject = f"{job.name} ({job.handle})"
    if job.stage is not None:
        return f"Asked {subject} to stop."
    if job.outcome == "cancelled":
        return f"Cancelled {subject}."
    return f"Cancelled the further attempt at {subject}; its outcome is still {job.outcome}."


def _handles_or_name(site: Site, targets: Sequence[str]) -> tuple[Sequence[str], str | None]:
    """A word that has the form of a handle is one, unless no job has it and a schedule has that name."""
    from tasktree.site.runs import jobs
    from tasktree.store.records import id_of

    if len(targets) != 1:
        if word := next((each for each in targets if id_of(each) is None), None):
            raise typer.BadParameter(f"{word!r} is not a job's handle. Give several handles, or one name.")
        return targets, None
    (word,) = targets
    if id_of(word) is None:
        return [], word
    if jobs.records(site, targets) or not any(each.name == word for each in site.catalog.schedules.values()):
        return targets, None
    return [], word


def _read_only_for(site: Site, handles: Sequence[str], name: str | None) -> None:
    """Load only the schedule of that name, or those of these jobs, and the steps that run after them."""
    from tasktree.site.runs import jobs

    paths = {job.schedule for job in jobs.records(site, handles).values() if job.schedule}
    site.read_only_for(*(paths if name is None else [name]), with_steps=True)


def _period(site: Site, since: str | None, until: str | None) -> Period:
    from tasktree.site.owed.report import period_of

    with common.usage_of("--until"):  # Read alone first, so that an error names the option that is wrong.
        period_of(site, None, until)
    with common.usage_of("--since"):
        return period_of(site, since, until)
