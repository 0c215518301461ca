"""Schedules and jobs in few words."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from tasktree.text.timewords import took

if TYPE_CHECKING:
    from tasktree.recurrence import Recurrence
    from tasktree.site import Site
    from tasktree.store.records import JobRecord
    from tasktree.tasks.schedule import Schedule


def namer(site: Site) -> Callable[[Schedule], str]:
    """Gives a schedule's path from its root on, after its database if several have schedules."""
    agents = site.settings.database_agents
    roots = {agent.schedule_root.casefold() + "/" for agent in agents}
    several = len({agent.database for agent in agents}) > 1

    def name(schedule: Schedule) -> str:
        path = schedule.path
        for root in roots:
            if path[: len(root)].casefold() == root:
                path = path[len(root) :]
                break
        return f"{schedule.database}:{path}" if several and schedule.item is not None else path

    return name


def timing_describer(site: Site, now: float) -> Callable[[Schedule], str]:
    """Says when a schedule runs: its rule, and what it runs after."""

    @functools.cache
    def rule(recurrence: Recurrence) -> str:
        elsewhere = not recurrence.interval and recurrence.zone != site.settings.time_zone
        return recurrence.words(now) + (f" ({recurrence.zone})" if elsewhere else "")

    def when(schedule: Schedule) -> str:
        recurrence = schedule.timing.recurrence
        own = rule(recurrence) if recurrence and not schedule.follows else schedule.text
        if not schedule.after:
            return own or "-"
        names = " and ".join(schedule.after)
        return f"{own}, after {names}" if own else f"After {names}"

    return when


def ending(job: JobRecord) -> str:
    """One sentence on a finished job."""
    time = f" after {took(job.ended - job.started)}" if job.ended and job.started else ""
    attempts = f" and {job.attempt} attempts" if job.attempt > 1 else ""
    reason = f": {job.reason}" if job.reason else "."
    return f"{job.name} ({job.handle}) {str(job.outcome).replace('_', ' ')}{time}{attempts}{reason}"
