"""Times, counts, names and jobs in few words."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from tasktree import clock
from tasktree.insight.words import counted as counted

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from tasktree.site import Site
    from tasktree.store.records import JobRecord
    from tasktree.tasks.schedule import Schedule

_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))
_NEAR = 30 * 86400

STYLES = {
    **dict.fromkeys(("invalid", "failed", "timed_out", "interrupted", "error", "set_aside"), "red"),
    **dict.fromkeys(("due", "unknown", "cancelled", "warning", "suspect"), "yellow"),
    **dict.fromkeys(("running", "initializing", "taken"), "cyan"),
    **dict.fromkeys(("disabled", "expired", "skipped"), "dim"),
    "succeeded": "green",
}


def length(seconds: float) -> str:
    """The two largest units, as in `2h 5m`."""
    rest = int(seconds)
    parts: list[str] = []
    for unit, size in _UNITS:
        amount, rest = divmod(rest, size)
        if amount or parts:
            parts.append(f"{amount}{unit}" if amount else "")
    return " ".join(parts[:2]).strip() or "0s"


def took(seconds: float) -> str:
    seconds = max(seconds, 0)
    return (
        f"{seconds * 1000:.0f}ms" if seconds < 1 else f"{seconds:.1f}s" if seconds < 10 else length(seconds)
    )


def distance(moment: float, now: float) -> str:
    ahead = int(moment) - int(now)
    return "now" if not ahead else f"in {length(ahead)}" if ahead > 0 else f"{length(-ahead)} ago"


def relative(moment: float | None, now: float, zone: ZoneInfo) -> str:
    """`5m ago` or `in 2h`; the date if it is more than a month away."""
    if moment is None:
        return "-"
    return distance(moment, now) if abs(moment - now) < _NEAR else absolute(moment, zone)[:10]


def absolute(moment: float | None, zone: ZoneInfo) -> str:
    return "-" if moment is None else clock.to_datetime(moment, zone).isoformat(" ", "seconds")[:19]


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
