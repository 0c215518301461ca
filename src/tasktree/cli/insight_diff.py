"""A diff for people and for programs."""

from __future__ import annotations

from collections.abc import Sequence

from tasktree.cli.common import say
from tasktree.host import clock
from tasktree.insight.diff.changes import Edit, ScheduleChange
from tasktree.tasks.schedule import Schedule
from tasktree.text.timewords import counted, lasting, when

_EXAMPLES = 3


def as_json(change: ScheduleChange) -> dict[str, object]:
    edit, before, after, runs, fields, deadline = change
    return {
        "path": change.schedule.path,
        "change": edit.value,
        "before": before and before.text,
        "after": after and after.text,
        "problem": str(after.error) if after and after.error else None,
        "due_at_once": runs.due_at_once,
        "added": [clock.iso(time) for time in runs.added],
        "dropped": [clock.iso(time) for time in runs.dropped],
        "moved": [{"from": clock.iso(was), "to": clock.iso(becomes)} for was, becomes in runs.moved],
        "cut_at": clock.iso(runs.cut_at),
        "fields": {name: {"from": was, "to": becomes} for name, (was, becomes) in fields.items()},
        "deadline": deadline
        and {"text": deadline.text, "count": deadline.runs, "first": clock.iso(deadline.first)},
    }


def show(changes: Sequence[ScheduleChange], against: str, seconds: int) -> None:
    period = f"in the next {lasting(seconds)}, against {against}"
    for change in changes:
        _show_one(change)
    if broken := [change.schedule.name for change in changes if change.deadline]:
        say(f"This breaks the deadline of {', '.join(broken)}.", "bold red")
    totals = {
        "added": sum(len(change.runs.added) for change in changes),
        "dropped": sum(len(change.runs.dropped) for change in changes),
        "moved": sum(len(change.runs.moved) for change in changes),
        "due at once": sum(change.runs.due_at_once for change in changes),
    }
    stopped = sum(change.runs.cut_at is not None for change in changes)
    found = [f"{counted(count, 'run')} {what}" for what, count in totals.items() if count]
    if stopped:
        compared = f"{counted(stopped, 'schedule')} had too many runs to compare them all"
        so_far = f"Among those compared: {', '.join(found)}" if found else "None of those compared changes"
        say(f"{compared} {period}. {so_far}.")
    elif found:
        added, dropped, moved, at_once = totals.values()
        others = f"{dropped:,} dropped, {moved:,} moved and {at_once:,} due at once"
        say(f"{counted(added, 'run')} added, {others} {period}.")
    else:
        say(f"No run changes{' its time' if any(each.fields for each in changes) else ''} {period}.")


def _show_one(change: ScheduleChange) -> None:
    edit, before, after, runs, fields, deadline = change
    zone = change.schedule.zone
    say(f"{change.schedule.path}: {edit}", "bold red" if edit is Edit.BROKEN else "bold")
    zones = bool(before and after and before.zone != after.zone)
    was, becomes = (_words(each, zones) for each in (before, after))
    if after and after.error:
        say(f"  {after.error}", "red")
    elif was and becomes and was != becomes:
        say(f"  was  {was}\n  now  {becomes}")
    else:
        say(f"  {becomes or was or 'it was invalid'}")
    for name, values in fields.items():
        first, second = (
            "(none)" if each is None else each.strip().replace("\n", "\n         ") for each in values
        )
        say(f"  {name}\n    was  {first}\n    now  {second}")
    if deadline:
        say(f"  ! deadline: {deadline.text}", "bold red")
    if runs.due_at_once:
        say(f"  ! {counted(runs.due_at_once, 'run')} due at once", "bold yellow")
    _list("+", "added", "green", [when(time, zone) for time in runs.added[:_EXAMPLES]], len(runs.added))
    _list("-", "dropped", "red", [when(time, zone) for time in runs.dropped[:_EXAMPLES]], len(runs.dropped))
    moves = [f"{when(old, zone)} -> {when(new, zone)}" for old, new in runs.moved[:_EXAMPLES]]
    _list("~", "moved", "yellow", moves, len(runs.moved))
    if runs.cut_at:
        say(f"  Compared only up to {when(runs.cut_at, zone)}: it has too many runs.")
    elif not (any(runs) or fields or deadline):
        say("  No run of this period changes.")
    say("")


def _words(schedule: Schedule | None, with_zone: bool) -> str | None:
    if schedule is None or schedule.error:
        return None
    recurrence, holidays = schedule.timing.recurrence, schedule.timing.holidays
    words = recurrence.words() if recurrence else "on arrival" if schedule.on_arrival else "only by hand"
    if schedule.after:
        words += f", after {' and '.join(schedule.after)}"
    if with_zone:
        words += f", in {schedule.zone}"
    return f"{words}, not on holidays ({', '.join(holidays.entries)})" if holidays else words


def _list(sign: str, verb: str, style: str, examples: list[str], count: int) -> None:
    if count:
        more = [f"and {count - len(examples):,} more"] if count > len(examples) else []
        say("\n      ".join([f"  {sign} {counted(count, 'run')} {verb}", *examples, *more]), style)
