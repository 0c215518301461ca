"""Looking at jobs."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from tasktree.api import payloads
from tasktree.api.status import JobStatus, state_of, status_of
from tasktree.content.names import parse_guid, path_key
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.protocol import specs
from tasktree.scheduling.state import identity
from tasktree.settings import Settings
from tasktree.site.core import Site
from tasktree.store import logs, policy, schedules
from tasktree.store.active import queue, queue_heads
from tasktree.store.database import Store, Transaction
from tasktree.store.finished import history, verdicts
from tasktree.store.finished.verdicts import Verdict
from tasktree.store.operating import browsing
from tasktree.store.operating.browsing import JobFilter
from tasktree.store.records import (
    FAILURES,
    FUNCTION,
    UNREGISTERED,
    JobRecord,
    Outcome,
    Source,
    Stage,
    State,
    handle_of,
    id_of,
    one_off_series,
)
from tasktree.store.servers import agents
from tasktree.tasks.naming import UnknownScheduleError
from tasktree.tasks.parameters import call_in_words, overrides_in_words, parameter_names
from tasktree.tasks.priority import Priority
from tasktree.tasks.schedule import Schedule
from tasktree.text import reasons
from tasktree.text.secrets import Secrets, secret_places

__all__ = ["JobRecord", "handle_of"]

RECENT = 20
_ALL = 10**9


class UnknownJobError(TasktreeError):
    pass


class JobRow(NamedTuple):
    job: JobRecord
    state: State
    verdict: Verdict

    @property
    def reason(self) -> str | None:
        return self.job.reason

    @property
    def waits(self) -> list[reasons.Wait]:
        """What it waited for before it started, if that took long. The longest first."""
        return reasons.load_waits(self.job.waits)

    def as_json(self) -> dict[str, object]:
        job = self.job
        return {
            "handle": job.handle,
            "name": job.name,
            "category": job.category,
            "schedule": job.schedule,
            "database": job.database,
            "server": job.server or job.pinned,
            "priority": Priority(job.priority).label,
            "state": self.state.value,
            "outcome": job.outcome,
            "verdict": self.verdict.value,
            "reason": self.reason,
            "attempt": job.attempt or None,
            "count": job.skips or 1,
            "due": clock.iso(job.due),
            "started": clock.iso(job.started),
            "ended": clock.iso(job.ended),
            "processed": job.processed,
            "total": job.total,
            "cpu_seconds": job.cpu_seconds,
            "peak_memory": job.peak_memory,
        }


def rows_of(store: Store, tx: Transaction, records: Iterable[JobRecord]) -> list[JobRow]:
    alive = {agent.id for agent in agents.responsive(store, tx)}
    records = list(records)
    return [
        JobRow(job, state_of(job, agent_responds=job.agent in alive), verdict)
        for job, verdict in zip(records, verdicts.of(tx, records), strict=True)
    ]


def rows(site: Site, records: Iterable[JobRecord]) -> list[JobRow]:
    with site.store.read() as tx:
        return rows_of(site.store, tx, records)


class CurrentJobs(NamedTuple):
    rows: list[JobRow]
    """Running, then queued, then the latest finished."""
    left_out: int
    """How many more are queued."""


def current(site: Site, most_queued: int | None = None) -> CurrentJobs:
    with site.store.read() as tx:
        if most_queued is None:
            active, left_out = queue.active(tx), 0
        else:
            held, _ = browsing.active(tx, JobFilter(), started=True, limit=_ALL)
            queued, count = browsing.active(tx, JobFilter(), started=False, limit=most_queued)
            active, left_out = held + queued, count - len(queued)
        return CurrentJobs(rows_of(site.store, tx, active + history.finished(tx, limit=RECENT)), left_out)


def finished(
    site: Site,
    name: str | None = None,
    limit: int | None = None,
    outcome: str | None = None,
    since: float | None = None,
) -> list[JobRow]:
    """Newest first. `name` is a schedule's, even one that is gone, or a one-off job's.

    `since` is the earliest end.
    """
    series = None if name is None else series_named(site, name)
    with site.store.read() as tx:
        return rows_of(site.store, tx, history.finished(tx, series, limit, outcomes_named(outcome), since))


def outcomes_named(name: str | None) -> list[Outcome]:
    """The outcomes that "failures" or an outcome's name stands for. No name gives none, which filters take for all."""
    return list(FAILURES) if name == "failures" else [Outcome(name)] if name else []


def series_named(site: Site, name: str) -> list[str]:
    catalog = site.catalog
    with site.store.read() as tx:
        one_off = [one_off_series(name)]
        try:
            schedule = catalog.find(name)
        except UnknownScheduleError:
            guid = parse_guid(name)
            gone = [
                known.series
                for known in schedules.identities(tx)
                if known.key not in catalog.schedules
                and (
                    known.name.casefold() == name.casefold()
                    or known.place.partition(":")[2] == path_key(name)
                    or (guid and guid in known.key)
                )
            ]
            gone += queue_heads.occupancy(tx, [UNREGISTERED + name])
            if gone or history.finished(tx, one_off, 1) or queue_heads.occupancy(tx, one_off):
                return gone + one_off
            raise
        known = [each.series for each in identity.identify(tx, [schedule], catalog.schedules).values()]
        # Until the planner has admitted a job from code, its series may be made from the name that the code gave.
        by_name = {FUNCTION + schedule.name, UNREGISTERED + schedule.name, UNREGISTERED + schedule.path}
        return known + list(queue_heads.occupancy(tx, by_name.difference(known))) + one_off


def handle_for(site: Site, handle_or_name: str) -> str:
    """A handle is returned as it is. For a name: its running job, else the last that ran, else one that waits."""
    if id_of(handle_or_name) is not None:
        return handle_or_name
    try:
        series = series_named(site, handle_or_name)
    except UnknownScheduleError as error:
        raise UnknownJobError(f"There is no job {handle_or_name!r}. {error}") from None
    with site.store.read() as tx:
        active = queue_heads.of(tx, series)
        ran = history.finished(tx, series, 1, [each for each in Outcome if each is not Outcome.SKIPPED])
    if not (found := [job for job in active if job.stage == Stage.RUNNING] + ran + active):
        raise UnknownJobError(f"{handle_or_name} has no job yet; `tasktree run` starts one.")
    return found[0].handle


def record(tx: Transaction, handle: str) -> JobRecord:
    job = history.get(tx, id_of(handle) or 0)
    if job is None:
        raise UnknownJobError(
            f"There is no job {handle!r}; `tasktree jobs` and `tasktree history` show handles."
        )
    return job


def distinct_records(tx: Transaction, handles: Iterable[str]) -> list[JobRecord]:
    """Each job once, in the order given. Raises UnknownJobError if a handle names none."""
    return list({job.id: job for job in (record(tx, handle) for handle in handles)}.values())


def records(site: Site, handles: Iterable[str]) -> dict[str, JobRecord]:
    """By handle, without those that are no longer kept."""
    with site.store.read() as tx:
        return {handle: job for handle in handles if (job := history.get(tx, id_of(handle) or 0))}


def one(site: Site, handle: str) -> tuple[JobRow, JobStatus]:
    with site.store.read() as tx:
        (row,) = rows_of(site.store, tx, [record(tx, handle)])
        details = history.details(tx, row.job.id)
    # A result that was not kept is shown as none. The job's log says why.
    result = None if details.shown_result == payloads.NOT_KEPT else details.shown_result
    return row, status_of(row.job, row.state, details.messages, result)


class JobParticulars(NamedTuple):
    traceback: str | None
    """Of the exception that ended its last attempt, with any causes. None while it is active."""
    overrides: str
    """The parameters that were given for this run alone, in words. For a job from code, its whole call."""


def particulars(site: Site, job: JobRecord) -> JobParticulars:
    with site.store.read() as tx:
        details = history.details(tx, job.id)
    given = specs.CallerValues.load(details.overrides)
    if job.source == Source.API and (given or not details.overrides):
        spec = None if job.options else specs.load(details.spec or "")
        values = spec if isinstance(spec, specs.OneOffSpec) else given
        called = policy.load(job.policy)
        name = ".".join(filter(None, (called.type.replace(":", ".") or job.name, called.method)))
        hidden = set(values.secret_places if values else ())
        # A caller that had only the task's name has marked every text as perhaps a secret.
        if hidden and (parameters := parameter_names(name, site.settings.code)) is not None:
            hidden &= set(secret_places(parameters))
        words = call_in_words(name, values.arguments, values.keywords, hidden) if values else name
        overrides = Secrets(site.settings.secrets).hide(words)
    else:
        overrides = overrides_in_words(json.loads(details.overrides or "{}"))
    return JobParticulars(details.traceback if job.stage is None else None, overrides)


def folder_of(job: JobRecord, settings: Settings) -> str:
    """Its schedule's folder from the schedule root on, which tells jobs of one name apart. Empty if there is none."""
    folder = (job.schedule or "").rpartition("/")[0]
    for root in (f"{agent.schedule_root}/" for agent in settings.database_agents):
        if folder[: len(root)].casefold() == root.casefold():
            return folder[len(root) :]
    return ""


def schedule_of(site: Site, job: JobRecord) -> Schedule | None:
    """Its schedule as it is now, even if the file has moved. None for a one-off, or if the schedule is gone."""
    _ = site.catalog  # Loading it reads the store, so that must come before the transaction.
    with site.store.read() as tx:
        return site.schedules_of(tx, [job.series]).get(job.series)


class LogPart(NamedTuple):
    data: bytes
    position: int
    """Where to go on from."""
    complete: bool
    """Whether the job has finished, so that no more will come."""


def log(site: Site, handle: str, position: int = 0) -> LogPart:
    with site.store.read() as tx:
        job = record(tx, handle)
        return LogPart(*logs.read(tx, job.id, position), job.stage is None)


def log_length(site: Site, handle: str) -> int:
    """The position at which further output of the job will begin."""
    with site.store.read() as tx:
        return logs.length(tx, record(tx, handle).id)
