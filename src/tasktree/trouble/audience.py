"""Who is told of each entry of the list of trouble."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from tasktree.settings import Settings
from tasktree.store import schedules
from tasktree.store.database import Transaction
from tasktree.tasks.policy import default_audience, own_audience
from tasktree.trouble.model import Kind, Trouble
from tasktree.trouble.schedules import ScheduleIndex, is_readable

Named = dict[str, Sequence[str]]
"""`notify` and `notify_on`, as far as a schedule's own file has them."""

_OCCASIONS = {
    kind: kind.value for kind in (Kind.INVALID, Kind.OVERDUE, Kind.AT_RISK, Kind.STUCK, Kind.LATE, Kind.OWED)
}


def last_named(tx: Transaction, found: Sequence[Trouble]) -> dict[str, Named]:
    """What the files of the invalid schedules said when they were last valid, by series."""
    series = [each.series for each in found if each.kind is Kind.INVALID and each.series]
    return {name: json.loads(text) for name, text in schedules.audiences(tx, series).items()}


def of(
    trouble: Trouble, settings: Settings, named_before: Mapping[str, Named], index: ScheduleIndex
) -> tuple[str, ...]:
    """Trouble of the whole site, and that of jobs from code, goes to the `Notify` of `defaults`."""
    schedule, occasion = trouble.schedule, _OCCASIONS.get(trouble.kind, "failure")
    if schedule and trouble.kind is Kind.INVALID:
        # A misspelt `Notify` may be the very thing that broke the file, so an empty one counts for nothing.
        own = own_audience(schedule) if is_readable(schedule) else {}
        named = default_audience(settings) | named_before.get(trouble.series, {})
        named |= {field: entries for field, entries in own.items() if entries}
    elif schedule and trouble.series:
        named = {"notify": schedule.notify, "notify_on": tuple(schedule.notify_on)}
    elif trouble.active_job and trouble.active_job.schedule and not trouble.active_job.options:
        # Its schedule is gone.
        return ()
    else:
        named = default_audience(settings)
    recipients = list(named["notify"]) if occasion in named["notify_on"] else []
    if trouble.kind is Kind.SET_ASIDE:
        consumers = list(index.consumers.get(trouble.work_item_type or "", {}).values())
        recipients += [name for each in consumers if occasion in each.notify_on for name in each.notify]
    return tuple(dict.fromkeys(recipients))
