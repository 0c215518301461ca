"""`list`, `due`, `enable`, `disable`, `delete` and `validate`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common, tables, words
from tasktree.cli.common import say
from tasktree.errors import Problem, ProblemsError, TasktreeError, short_path
from tasktree.host import clock
from tasktree.text import timewords
from tasktree.text.timewords import counted

if TYPE_CHECKING:
    from tasktree.site import Site
    from tasktree.site.tree.schedules import ScheduleRow

app = typer.Typer()

_MOST_PROBLEMS = 20

At = Annotated[str | None, common.time_option(f"As at this time: {common.TIME_HELP}.")]
NameOrFolder = Annotated[str, common.name_argument("A schedule's path, GUID or unique name, or a folder.")]


@app.command("list", epilog=common.examples("list", "list --at 'tomorrow 09:00'", "list --json"))
def list_schedules(at: At = None, as_json: common.Json = False) -> None:
    """Every schedule, with its status and its last and next run."""
    _report(at, as_json, only_due=False)


@app.command(epilog=common.examples("due", "due --at 'in 2h'", "due --at '2027-01-04 10:00' --json"))
def due(at: At = None, as_json: common.Json = False) -> None:
    """The schedules that are due."""
    _report(at, as_json, only_due=True)


def _report(at: str | None, as_json: bool, *, only_due: bool) -> None:
    with common.whole_site() as site:
        from tasktree.site.tree.schedules import ScheduleStatus, rows
        from tasktree.tasks.saved import labelled

        moment = None if at is None else common.moment(at, site.settings.time_zone, "--at")
        every = rows(site, moment)
        due = [row for row in every if row.status is ScheduleStatus.DUE]
        shown = due if only_due else every
        if as_json:
            common.print_json_rows(shown)
            return
        if shown:
            _print_rows(site, shown, moment)
        else:
            _print_nothing(site, every, moment)
        invalid = [row.schedule for row in every if row.schedule.error]
        problems = [error for each in invalid if (error := each.error) and not each.saved]
        problems += labelled(each for each in invalid if each.saved) + site.catalog.strays()
        _print_problems(problems if every else site.catalog.problems(clock.now()))
        if due and moment is None and not site.agent_is_up():
            common.note("\nNo agent is up; `tasktree agent` runs what is due.")


def _print_rows(site: Site, rows: Sequence[ScheduleRow], at: int | None) -> None:
    from tasktree.tasks.summary import command_label

    zone, now = site.settings.time_zone, clock.now() if at is None else at
    name, when = words.namer(site), words.timing_describer(site, now)

    @functools.cache
    def time(moment: int | None) -> str:
        return timewords.relative(moment, now, zone) if at is None else timewords.absolute(moment, zone)

    cells = (
        (
            name(row.schedule),
            tables.status(row.status),
            tables.status(row.trouble or "-"),
            when(row.schedule),
            time(row.last_run),
            tables.status(row.last_outcome or "-"),
            # A run that is due was planned a moment ago, and must not be shown as past.
            time(row.next_run and max(row.next_run, int(now))),
            command_label(row.schedule),
        )
        for row in rows
    )
    headings = ("Schedule", "Status", "Trouble", "When", "Last run", "Outcome", "Next run", "Command")
    tables.print_table(headings, cells, spare=["Command"])


def _print_nothing(site: Site, every: Sequence[ScheduleRow], at: int | None) -> None:
    coming = [(row.next_run, row.schedule) for row in every if row.next_run is not None]
    if not every:
        say("There are no schedules. `tasktree new schedule` makes one; `tasktree import` brings Sitecore's.")
    elif coming:
        moment, schedule = min(coming, key=lambda pair: pair[0])
        zone, now = site.settings.time_zone, clock.now()
        when = (
            timewords.relative(max(moment, now), now, zone)
            if at is None
            else timewords.absolute(moment, zone)
        )
        say(f"Nothing is due. The next run is {words.namer(site)(schedule)}, {when}.")
    else:
        say("Nothing is due, and no run is coming; `tasktree list` shows how each schedule stands.")


def _print_problems(problems: Sequence[Problem]) -> None:
    lines = [_line(problem) for problem in problems[:_MOST_PROBLEMS]]
    if len(problems) > _MOST_PROBLEMS:
        lines.append(f"... and {len(problems) - _MOST_PROBLEMS:,} more; `tasktree validate` shows them all.")
    if lines:
        common.note("\n".join(["", *lines]))


def _line(problem: Problem) -> str:
    return str(Problem(problem.file, problem.line, f"{problem.severity}: {problem.message}"))


@app.command(epilog=common.examples("enable Backup", "enable /sitecore/system/Tasks/Schedules/Reports"))
def enable(name: NameOrFolder) -> None:
    """Let a schedule run again, or all those below a folder."""
    _switch(name, enabled=True)


@app.command(epilog=common.examples("disable Backup", "disable Reports", "disable Backup --until 'in 2h'"))
def disable(
    name: NameOrFolder,
    until: Annotated[
        str | None, common.time_option("When it comes on again: a date and time, 06:00, or in 2h.")
    ] = None,
) -> None:
    """Turn off a schedule, or all those below a folder.

    This is kept in the store; no file changes. Its waiting jobs are cancelled; one that is running goes on.
    """
    _switch(name, enabled=False, until=until)


@app.command(epilog=common.examples("delete Tenants/7/Digest", "delete Tenants/7 --recursive"))
def delete(
    name: NameOrFolder,
    recursive: Annotated[bool, typer.Option("--recursive", help="Also all that is saved below it.")] = False,
) -> None:
    """Delete a schedule that code has saved. Its history stays, and no file is ever deleted."""
    from tasktree.site.tree import saving

    with common.open_site() as site:
        count = saving.delete(site, name, common.who(), recursive=recursive)
    if not count:
        raise TasktreeError(f"No schedule is saved at or below {name!r}.")
    say(f"Deleted {counted(count, 'saved schedule')}")


def _switch(name: str, *, enabled: bool, until: str | None = None) -> None:
    from tasktree.site.tree.switching import read_until, switch

    if not name.strip():  # An unset shell variable must not mean the whole site.
        raise typer.BadParameter("it is empty; name a schedule or a folder.", param_hint="NAME")
    with common.whole_site(about=name) as site:
        with common.usage_of("--until"):
            end = None if until is None else read_until(site, until)
        switched = switch(site, name, enabled=enabled, who=common.who(), until=end)
    done, notes = [], []
    for schedule, is_off, ends in switched:
        ending = f" until {timewords.when(ends, site.settings.time_zone)}" if ends else ""
        if not enabled:
            done.append(f"Disabled {schedule.path}{ending}")
        elif not schedule.enabled:
            notes.append(f"{schedule.path} stays off, as its file says so; turn it on there.")
        elif is_off:
            notes.append(f"{schedule.path} stays off{ending}, as it was disabled apart from this folder.")
        else:
            done.append(f"Enabled {schedule.path}")
    if done:
        say("\n".join(done))
    if notes:
        common.note("\n".join(notes))


@app.command(epilog=common.examples("validate", "validate --strict --json"))
def validate(
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 for warnings too.")] = False,
    as_json: common.Json = False,
) -> None:
    """Find every problem in the config, the items and the code.

    Each Type is imported in a worker. The exit code is 1 if there is an error.
    """
    from tasktree.site.tree import validation

    checked = ""
    try:
        with common.whole_site() as site:
            problems = validation.problems(site)
            checked = f" in {counted(len(site.catalog.schedules) + len(site.unread), 'schedule')}"
            checked += f" and {counted(len(site.catalog.commands()), 'command')}"
    except ProblemsError as error:
        problems = list(error.problems)
    except TasktreeError as error:
        if not as_json:
            raise
        problems = [Problem(None, None, str(error))]
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        common.print_json([_as_json(problem) for problem in problems])
    else:
        for problem in problems:
            say(_line(problem), tables.STYLES[problem.severity])
        found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        say(f"{found}." if problems else f"No problems{checked}.")
    raise typer.Exit(1 if errors or (strict and problems) else 0)


def _as_json(problem: Problem) -> dict[str, object]:
    file = problem.file and short_path(problem.file)
    return {"file": file, "line": problem.line, "severity": problem.severity, "message": problem.message}
