"""An entry of the list of trouble."""

from __future__ import annotations

import enum
from typing import NamedTuple

from tasktree.host import clock
from tasktree.store.records import JobRecord, handle_of
from tasktree.tasks.schedule import Schedule


class TroubleKind(enum.StrEnum):
    """The kinds, in the order of the list. A schedule with several is shown with the first."""

    STORE = "store"
    NO_AGENT = "no_agent"
    TREES_DIFFER = "trees_differ"
    INVALID = "invalid"
    OVERDUE = "overdue"
    AT_RISK = "at_risk"
    STUCK = "stuck"
    FAILING = "failing"
    LATE = "late"
    OWED = "owed"
    SET_ASIDE = "set_aside"
    UNCONSUMED = "unconsumed"
    UNDELIVERED = "undelivered"


class Trouble(NamedTuple):
    kind: TroubleKind
    message: str
    """Whole sentences that name what is concerned. They hold no time that changes, except a run's expected end."""
    since: float | None = None
    schedule: Schedule | None = None
    job_id: int | None = None
    series: str = ""
    slot: str = ""
    """With `kind` and `series`, this tells it from every other entry for as long as it lasts."""
    active_job: JobRecord | None = None
    """The job that is stuck or late."""
    work_item_type: str | None = None
    servers: tuple[str, ...] = ()
    """Those that are drained, differ, or cannot start workers as the config asks."""
    name: str = ""
    """The name of the task that is failing or owes runs: its schedule's title, or the Type of its jobs from code."""
    count: int | None = None  # type: ignore[assignment]  # It hides the tuple's method, which nothing uses.
    """How many runs that task owes."""
    deadline: int | None = None
    """The deadline of the run that is at risk or overdue."""
    to_retry: Schedule | None = None
    """If that run has ended, the schedule to retry: its own, or the first of its chain that owes a run."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.series, self.slot, self.kind.value

    @property
    def job(self) -> str | None:
        """The handle of its job."""
        return None if self.job_id is None else handle_of(self.job_id)

    def as_json(self) -> dict[str, object]:
        return {
            "kind": self.kind.value,
            "schedule": self.schedule and self.schedule.path,
            "job": self.job,
            "since": clock.iso(self.since),
            "message": self.message,
            "count": self.count,
        }
