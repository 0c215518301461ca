"""The trouble that jobs make: `stuck` and `late`, and with `owed.find`, `failing` and `owed`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from tasktree.scheduling.availability import Availability
from tasktree.scheduling.state import identity
from tasktree.settings import Settings
from tasktree.store.database import Store, Transaction
from tasktree.store.operating import trouble_queries
from tasktree.store.operating.switches import Switches
from tasktree.store.records import SERVER_SLOT, JobRecord, Source, Stage
from tasktree.store.servers import agents
from tasktree.tasks.schedule import Lock, Schedule
from tasktree.text import reasons
from tasktree.text.timewords import lasting
from tasktree.trouble import owed
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import ScheduleIndex

_STUCK_AT_LEAST = 600
_STUCK_WITHOUT_HISTORY = 3600
_TIMES_THE_LONGEST = 3
_MOST_LATE_ONE_OFFS = 10


def find(
    store: Store,
    tx: Transaction,
    settings: Settings,
    index: ScheduleIndex,
    state: Availability,
    turned: Switches,
) -> Iterator[Trouble]:
    alive = {agent.id for agent in agents.responsive(store, tx)} if state.held else set()
    running = [job for job in state.held if job.started and job.agent in alive]
    late = _late_jobs(tx, tx.now - settings.late_after, state.held)
    schedules = index.by_series(tx, [job.series for job in running + late if job.schedule])
    yield from _stuck(tx, running, schedules)
    yield from owed.find(tx, index, turned, lambda schedule, slot: has_slot(schedule, slot, settings, state))
    one_of_many = {job.handle for job in state.held if _is_one_of_many(job)}
    for job in late:
        obstacle = state.obstacle(job) if _is_one_of_many(job) else None
        if obstacle and obstacle.facts.get("job") in one_of_many:
            # The jobs of a backfill or a mass retry are meant to wait for each other, also across schedules.
            continue
        since = _waiting_since(job)
        if job.options and (task := schedules.get(job.series)):
            # A task that is disabled or invalid holds its jobs, and they count as waiting only from when that ends.
            situation = identity.switched(task, job.series, turned)
            since = max(since, situation.enabled_at or 0)
            if task.error or not situation.enabled or since >= tx.now - settings.late_after:
                continue
        message = f"{_name(job, schedules)} is late: job {job.handle} waits for {state.waits_for(job)}."
        yield _of_job(TroubleKind.LATE, message, since + settings.late_after, job, schedules)


def _stuck(
    tx: Transaction, running: Sequence[JobRecord], schedules: Mapping[str, Schedule]
) -> Iterator[Trouble]:
    """An entry for each series and slot whose oldest running job has run for too long."""
    for job in {(job.series, job.slot): job for job in sorted(running, key=_started, reverse=True)}.values():
        schedule = schedules.get(job.series)
        limit: float | None = schedule.stuck_after if schedule else None
        basis = "its `Stuck after`"
        if limit is None and tx.now - _started(job) > _STUCK_AT_LEAST:
            longest = trouble_queries.longest_recent_success(tx, job.series)
            if longest is None:
                limit, basis = _STUCK_WITHOUT_HISTORY, "and has no success to go by"
            else:
                limit = max(longest * _TIMES_THE_LONGEST, _STUCK_AT_LEAST)
                basis = f"and its longest recent success took {lasting(longest)}"
        if limit and tx.now - _started(job) > limit:
            message = (
                f"{_name(job, schedules)} is stuck: job {job.handle} has run for over {lasting(limit)}, "
                f"{basis}. `tasktree cancel {job.handle}` stops it."
            )
            yield _of_job(TroubleKind.STUCK, message, _started(job) + limit, job, schedules)


def has_slot(schedule: Schedule, slot: str, settings: Settings, state: Availability) -> bool:
    """Whether a job could still succeed there: the server or database may be gone, or `Lock` changed."""
    if not slot:
        return True
    if schedule.lock is Lock.CONTENT_DATABASE:
        return slot in settings.databases
    if schedule.lock is Lock.NONE and slot.startswith(SERVER_SLOT):
        servers = {SERVER_SLOT + agent.server.casefold() for agent in state.agents}
        return slot in servers or not servers
    return False


def _late_jobs(tx: Transaction, moment: float, held: Sequence[JobRecord]) -> list[JobRecord]:
    """For each series and slot, the job that has waited longest, if that began before the moment."""
    first: dict[tuple[str, str], JobRecord] = {}
    for job in sorted(trouble_queries.first_waiting(tx, moment, held), key=_waiting_since):
        takes_turns = _is_one_of_many(job) and job.stage == Stage.BLOCKED
        if _waiting_since(job) < moment and not takes_turns:
            first.setdefault((job.series, job.slot), job)
    one_offs = [job for job in first.values() if not job.schedule]
    return [job for job in first.values() if job.schedule] + one_offs[:_MOST_LATE_ONE_OFFS]


def _of_job(
    kind: TroubleKind, message: str, since: float, job: JobRecord, schedules: Mapping[str, Schedule]
) -> Trouble:
    return Trouble(kind, message, since, schedules.get(job.series), job.id, job.series, job.slot, job)


def _is_one_of_many(job: JobRecord) -> bool:
    """Whether the job is part of a backfill or a retry, whose jobs are queued together and meant to take turns."""
    return job.source == Source.BACKFILL or job.code is reasons.Code.RETRY_BY_HAND or bool(job.judgement)


def _waiting_since(job: JobRecord) -> float:
    if job.unblocked and _is_one_of_many(job):
        return max(job.unblocked, job.ready_at)
    return max(job.created, job.ready_at)


def _started(job: JobRecord) -> float:
    return job.started or 0


def _name(job: JobRecord, schedules: Mapping[str, Schedule]) -> str:
    schedule = schedules.get(job.series)
    name = schedule.label if schedule and schedule.saved else job.name
    return f"{name} ({job.slot})" if job.slot else name
