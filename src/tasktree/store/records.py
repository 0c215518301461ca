"""A job as the store holds it. Light enough for a worker to import."""

from __future__ import annotations

import enum
from operator import itemgetter
from typing import NamedTuple

from tasktree.text import reasons

SERVER_SLOT = "server:"
"""Begins the slot of a `Lock: None` job. The server's name follows."""

FUNCTION = "function:"
"""Begins the series of a function that code starts as a task, with or without a file for its policy."""
UNREGISTERED = "file:"
"""Begins the series of a job whose task's file no agent had read when it was started. Its name follows."""

REVISED = "name", "category", "priority", "sync", "mutex", "pool", "pinned", "policy", "expires"
"""The columns of a waiting job that change when its schedule is edited."""

_HANDLES = 1 << 40
_SCRAMBLE = 0x9E3779B97F
_UNSCRAMBLE = pow(_SCRAMBLE, -1, _HANDLES)


class Stage(enum.IntEnum):
    """Where an active job is. It holds nothing before it is claimed."""

    PARKED = -2  # Is from code, and waits for its task or its key. See `from_code.intake`.
    UPSTREAM = -1  # Waits for the jobs of the schedules that it runs `After`.
    DELAYED = 0  # Waits for a time (`start_at`, or a retry), and then for the planner to admit it.
    BLOCKED = 1  # Waits for an earlier job of its series.
    LIMITED = 2  # Is the first of its series, and waits for its mutex or a place in its pool.
    READY = 3  # Is offered to the agents.
    CLAIMED = 4  # An agent holds it and is about to start it.
    RUNNING = 5


class State(enum.StrEnum):
    INITIALIZING = "initializing"
    QUEUED = "queued"
    RUNNING = "running"
    FINISHED = "finished"
    UNKNOWN = "unknown"


class Outcome(enum.StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    SKIPPED = "skipped"


FAILURES = frozenset({Outcome.FAILED, Outcome.TIMED_OUT, Outcome.INTERRUPTED})


class Source(enum.StrEnum):
    SCHEDULE = "schedule"
    MANUAL = "manual"
    BACKFILL = "backfill"
    API = "api"


class NewJob(NamedTuple):
    series: str
    """The schedule's series, or `one_off_series(name)`."""
    slot: str
    """Tells apart the jobs of one occurrence when there is one for each server or database."""
    name: str
    category: str
    site: str | None
    schedule: str | None
    database: str | None
    source: str
    priority: int
    sync: bool
    serial: bool
    """Whether it waits for the other jobs of its series and slot."""
    mutex: str | None
    pool: str | None
    pinned: str | None
    policy: str
    due: int | None
    previous: int | None
    ready_at: float
    spec: str | None
    """What to call. None means whatever its schedule says when it starts."""
    overrides: str | None = None
    """The JSON of parameters that were given for this run alone."""
    key: str | None = None
    """The `key` that it was started with, after the name of its task."""
    options: str | None = None
    """For a job that code started by its task: the JSON of the options that win over the task's file."""
    expires: float | None = None
    """The seconds of its `Expires`. See `expiry`."""
    result_id: str | None = None
    """The id by which `django.tasks` knows it. That is needed before the job is stored and has one of its own."""

    def at(self, due: int | None, previous: int | None, ready_at: float) -> NewJob:
        """This job for one occurrence."""
        return NewJob._make((*self[:_DUE], due, previous, ready_at, *self[_DUE + 3 :]))

    def as_record(self, job_id: int) -> JobRecord:
        """What never changes of this job once it is stored. The other fields are None."""
        return JobRecord._make(_FROM_NEW_JOB((job_id, *self, None)))


class JobRecord(NamedTuple):
    id: int
    series: str
    slot: str
    name: str
    category: str
    site: str | None
    schedule: str | None
    database: str | None
    source: str
    priority: int
    sync: bool
    serial: bool
    mutex: str | None
    pool: str | None
    pinned: str | None
    policy: str
    due: int | None
    previous: int | None
    created: float
    ready_at: float
    stage: int | None
    attempt: int
    ordinal: int | None
    """Its place in the order of finishing, which no change of the clock disturbs."""
    agent: str | None
    server: str | None
    cancel: bool | None
    outcome: str | None
    cause: str | None
    """A dumped `Reason`."""
    started: float | None
    ended: float | None
    processed: int | None
    total: int | None
    skips: int | None
    """For a skip range, how many occurrences it holds. They lie from `due` to `last_due`."""
    last_due: int | None
    waits: str | None
    """What its latest attempt waited for, if that took long. See `reasons.load_waits`."""
    unblocked: float | None
    """When its series, mutex and pool last let it go on, if they ever held it back."""
    awaits: int | None
    """The job that this one is waiting for, while it runs."""
    cpu_seconds: float | None
    peak_memory: int | None
    judgement: str | None = None
    """A `verdicts.Judgement`. For its verdict, ask `verdicts.of`."""
    key: str | None = None
    options: str | None = None
    expires: float | None = None

    @property
    def code(self) -> reasons.Code | None:
        return reasons.load(self.cause).code if self.cause else None

    @property
    def reason(self) -> str | None:
        """Its cause, in words."""
        return self.cause and str(reasons.load(self.cause))

    @property
    def is_new_step(self) -> bool:
        """Whether a caller queued it to wait for other jobs, and the planner has not admitted it yet."""
        return self.stage in (Stage.DELAYED, Stage.PARKED) and self.attempt == 1 and self.cause is not None

    @property
    def may_be_parked(self) -> bool:
        """Whether each attempt must pass `from_code.intake`, because it has a task or a key."""
        return self.options is not None or self.key is not None

    def waits_for_its_time(self, now: float) -> bool:
        return self.stage == Stage.DELAYED and self.ready_at > now

    @property
    def handle(self) -> str:
        return handle_of(self.id)

    def claimed(
        self, stage: int, agent: str, server: str, started: float | None, waits: str | None
    ) -> JobRecord:
        """As `_replace`, which would take several times as long, for every job."""
        fields: list[object] = list(self)
        fields[_STAGE], fields[_AGENT], fields[_SERVER] = stage, agent, server
        fields[_STARTED], fields[_WAITS] = started, waits
        return JobRecord._make(fields)

    @property
    def run(self) -> str:
        """The id of this attempt."""
        return f"{self.id}.{self.attempt}"


class UpstreamJob(NamedTuple):
    """A job that a step ran after, with the JSON of its messages and result."""

    name: str
    """As typed in the step's `After`."""
    job: JobRecord | None
    """None if the step's results together are too large to pass on."""
    messages: str | None = None
    result: str | None = None


_STAGE, _AGENT, _SERVER, _STARTED, _WAITS = map(
    JobRecord._fields.index, ("stage", "agent", "server", "started", "waits")
)
_DUE = NewJob._fields.index("due")
_NEW_FIELDS = "id", *NewJob._fields
_FROM_NEW_JOB = itemgetter(
    *(_NEW_FIELDS.index(name) if name in _NEW_FIELDS else -1 for name in JobRecord._fields)
)


def handle_of(job: int) -> str:
    """Ten hex digits, spread out so that a slip of the finger names no other job."""
    return f"{job * _SCRAMBLE % _HANDLES:010x}"


def id_of(handle: str) -> int | None:
    handle = handle.strip().lower()
    if len(handle) != 10 or handle.strip("0123456789abcdef"):
        return None
    return int(handle, 16) * _UNSCRAMBLE % _HANDLES


def one_off_series(name: str) -> str:
    return f"job:{name}"


def is_one_off(series: str) -> bool:
    return series.startswith("job:")


def task_name_in(series: str) -> str | None:
    """The name by which code has started a job, if its series was made from that."""
    return series.partition(":")[2] if series.startswith((FUNCTION, UNREGISTERED)) else None
