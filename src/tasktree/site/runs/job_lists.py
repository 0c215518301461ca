"""Jobs a page at a time: filtered, searched, and by schedule."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from tasktree.host import clock
from tasktree.host.garbage import collector_paused
from tasktree.site.core import Site
from tasktree.site.runs import jobs
from tasktree.site.runs.jobs import JobRow, outcomes_named
from tasktree.site.search import Search
from tasktree.site.tree.schedules import ScheduleRow
from tasktree.store.active import links
from tasktree.store.database import Transaction
from tasktree.store.finished import verdicts
from tasktree.store.operating import browsing
from tasktree.store.operating.browsing import JobFilter, PastOutcome, Searchable
from tasktree.store.records import Outcome, id_of
from tasktree.text import reasons

__all__ = ["JobFilter", "outcomes_named"]

OUTCOMES = ("failures", *(outcome.value for outcome in Outcome))
_REMEMBERED_TEXTS = 20_000


class ActivePage(NamedTuple):
    rows: list[JobRow]
    total: int
    start: int
    size: int


class FinishedRows(NamedTuple):
    rows: list[JobRow]
    older: int | None
    """The `before` of the next page, if there may be one."""


class RecentRuns(NamedTuple):
    last_start: float | None
    """When a job last started, however it was asked for. With no job on record, the schedule's `Last run`."""
    outcomes: list[PastOutcome]
    """Oldest first."""
    owed: Collection[int] = ()
    """The ids of the owed ones."""


def matcher(site: Site, typed: str) -> Callable[[Searchable], bool] | None:
    """A test for a search: each word must be in a job's name, category, schedule or error, or be its handle or day."""
    search = Search(typed)
    days = search.days(site.settings.time_zone, clock.now())
    ids = {word: id_of(word) for word in search.words}

    @functools.lru_cache(maxsize=_REMEMBERED_TEXTS)  # The jobs of a schedule mostly have the same texts.
    def missing(name: str, category: str, schedule: str | None, cause: str | None) -> list[str]:
        return search.missing_from(name, category, schedule, cause and str(reasons.load(cause)))

    def matches(job: Searchable) -> bool:
        job_id, name, category, schedule, cause, due, ended = job
        for word in missing(name, category, schedule, cause):
            day = days.get(word)
            if ids[word] != job_id and not (day and (int(ended or 0) in day or (due or 0) in day)):
                return False
        return True

    return matches if search.words else None


class Snapshot:
    """The wanted jobs at one moment, so that a job that starts or ends meanwhile is in exactly one list."""

    def __init__(self, site: Site, tx: Transaction, wanted: JobFilter) -> None:
        self._store, self._tx, self._wanted = site.store, tx, wanted

    def active(self, *, started: bool, start: int = 0, size: int) -> ActivePage:
        """The jobs that an agent holds, or else those that wait."""
        found, total = browsing.active(self._tx, self._wanted, started=started, limit=size, offset=start)
        return ActivePage(jobs.rows_of(self._store, self._tx, found), total, start, size)

    def finished(self, *, size: int, before: int | None = None, reach: int | None = None) -> FinishedRows:
        """Newest first. A search gives up after `reach` jobs, and the next page goes on from there."""
        found, older = browsing.finished(self._tx, self._wanted, limit=size, before=before, reach=reach)
        return FinishedRows(jobs.rows_of(self._store, self._tx, found), older)


@contextlib.contextmanager
def snapshot(site: Site, wanted: JobFilter) -> Iterator[Snapshot]:
    with collector_paused(), site.store.read() as tx:
        yield Snapshot(site, tx, wanted)


def run_again(site: Site, size: int) -> ActivePage:
    with site.store.read() as tx:
        found, total = browsing.run_again(tx, size)
        return ActivePage(jobs.rows_of(site.store, tx, found), total, 0, size)


def recent(site: Site, rows: Sequence[ScheduleRow], most: int) -> dict[str, RecentRuns]:
    """The last start and the latest `most` outcomes of each schedule, by its key."""
    with site.store.read() as tx:
        series = [row.series for row in rows if row.series]
        outcomes, starts = browsing.latest_outcomes(tx, series, most), browsing.last_starts(tx, series)
        ids = [mark.job for marks in outcomes.values() for mark in marks if mark.outcome != Outcome.SUCCEEDED]
        others = list(links.records(tx, ids).values())
        judged = zip(others, verdicts.of(tx, others), strict=True)
        owed = {job.id for job, verdict in judged if verdict is verdicts.Verdict.OWED}
    return {
        row.schedule.key: RecentRuns(
            starts.get(row.series or "", row.last_run), outcomes.get(row.series or "", []), owed
        )
        for row in rows
    }
