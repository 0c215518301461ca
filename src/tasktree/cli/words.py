"""Schedules and jobs in few words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tasktree.timewords import took

if TYPE_CHECKING:
    from tasktree.site import Site
    from tasktree.store.records import JobRecord
    from tasktree.tasks.schedule import Schedule

STYLES = {
    **dict.fromkeys(("invalid", "failed", "timed_out", "interrupted", "error", "set_aside"), "red"),
    **dict.fromkeys(("store", "no_agent", "trees_differ", "stuck", "failing"), "red"),
    **dict.fromkeys(("late", "unconsumed", "undelivered"), "yellow"),
    **dict.fromkeys(("due", "unknown", "cancelled", "warning", "suspect"), "yellow"),
    **dict.fromkeys(("running", "initializing", "taken"), "cyan"),
    **dict.fromkeys(("disabled", "expired", "skipped"), "dim"),
    "succeeded": "green",
}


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


def ending(job: JobRecord) -> str:
    """One sentence on a finished job."""
    time = f" after {took(job.ended - job.started)}" if job.ended and job.started else ""
    attempts = f" and {job.attempt} attempts" if job.attempt > 1 else ""
    reason = f": {job.reason}" if job.reason else "."
    return f"{job.name} ({job.handle}) {str(job.outcome).replace('_', ' ')}{time}{attempts}{reason}"
