"""Taking finished jobs out of the history for a further attempt, and putting them back if it never begins."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from operator import attrgetter

from sqlalchemy import select

from tasktree.store.active import links, offers, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.database import Transaction
from tasktree.store.finished import history, verdicts
from tasktree.store.finished.history import IS_FINISHED, SkipRange
from tasktree.store.finished.verdicts import Judgement
from tasktree.store.records import REVISED, JobRecord, NewJob, Outcome, Source, Stage
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import BY_ID
from tasktree.store.sql.prepared import Lookup, Prepared
from tasktree.store.tables import cursors, jobs
from tasktree.text import reasons
from tasktree.text.reasons import Reason

_OF_ATTEMPT = "cancel", "waits", "unblocked", "agent", "server", *AttemptReport._fields
_CLEARED = "arrears", "ordinal", "outcome", "ended", *_OF_ATTEMPT
_ENDING = "attempt", "cause", "priority", "judgement", *_CLEARED
_ENDINGS = Lookup(select(jobs.c.id, *jobs.c[_ENDING]), jobs.c.id)
_REMEMBER = Prepared(BY_ID, "job", "earlier_ending")
_REMEMBERED = Lookup(
    select(jobs.c.id, jobs.c.earlier_ending).where(jobs.c.earlier_ending.is_not(None)), jobs.c.id
)
_RENEWED = *REVISED, "serial", "attempt"
_OUT_OF_HISTORY = BY_ID.values(stage=Stage.BLOCKED.value, **dict.fromkeys(_CLEARED))
_REOPEN = Prepared(_OUT_OF_HISTORY, "job", "ready_at", "cause", "spec", *_RENEWED)
_RESTORE = Prepared(BY_ID, "job", "stage", "earlier_ending", *_ENDING)
_RESIZE = Prepared(BY_ID, "job", "due", "last_due", "skips", "previous", "attempt")
_SPECS = Lookup(select(jobs.c.id, jobs.c.spec), jobs.c.id)
_TIE_BREAK = 1e-6


def remember_endings(tx: Transaction, next_attempts: Sequence[JobRecord]) -> None:
    """Save how the jobs ended, before they leave the history. Each record has the number of the attempt to come."""
    attempts = {job.id: job.attempt for job in next_attempts}
    rows = [
        (job, json.dumps({"before": attempts[job], **dict(zip(_ENDING, values, strict=True))}))
        for job, *values in _ENDINGS.fetch(tx, attempts)
    ]
    _REMEMBER.run_each(tx, rows)


def remember_attempts(tx: Transaction, failed: Sequence[Ending]) -> None:
    """Save the endings of attempts that are retried. Each gets an ordinal, in case its retry is cancelled."""
    if not failed:
        return
    ordinals, rows = counters.take(tx, "ordinal", len(failed)), []
    for ordinal, (job, outcome, reason, ended, report) in zip(ordinals, failed, strict=True):
        end = {"ordinal": ordinal, "outcome": outcome, "cause": reason and reason.dump(), "ended": ended}
        values = job._asdict() | report._asdict() | end
        kept = {name: value for name in _ENDING if (value := values.get(name)) is not None}
        rows.append((job.id, json.dumps({"before": job.attempt + 1, "was_retried": True, **kept})))
    _REMEMBER.run_each(tx, rows)


def reopen(tx: Transaction, some: Sequence[tuple[JobRecord, str | None]], reason: Reason) -> None:
    """Queue finished jobs again, in this order. Each is given as its new record and its spec."""
    if not some:
        return
    remember_endings(tx, [job for job, _ in some])
    renewed = attrgetter(*_RENEWED)
    rows = [
        (job.id, tx.now - (len(some) - place) * _TIE_BREAK, reason.dump(), spec, *renewed(job))
        for place, (job, spec) in enumerate(some)
    ]
    _REOPEN.run_each(tx, rows)
    counters.take(tx, "reopened")  # Tells those who keep sums of the history that they are out of date.
    queue.make_due(tx, [job for job, _ in some])
    tx.wake_agents = True


def restore(tx: Transaction, not_begun: Sequence[JobRecord]) -> dict[int, Ending | None]:
    """Give back their earlier endings to those of the jobs that had one. Returns the ids of those jobs.

    An id maps to its ending if that enters the history only now, and so has yet to be judged and announced.
    """
    by_id = {job.id: job for job in not_begun}
    endings = {job: json.loads(text) for job, text in _REMEMBERED.fetch(tx, by_id)}
    endings = {job: ending for job, ending in endings.items() if ending["before"] == by_id[job].attempt}
    if endings:
        _RESTORE.run_each(
            tx, [(job, None, None, *map(ending.get, _ENDING)) for job, ending in endings.items()]
        )
        counters.take(tx, "reopened")
        offers.reconsider(tx, [by_id[job] for job in endings])
    found: dict[int, Ending | None] = dict.fromkeys(endings)
    for job in links.records(tx, [job for job, kept in endings.items() if "was_retried" in kept]).values():
        kept = endings[job.id]
        report = AttemptReport._make(map(kept.get, AttemptReport._fields))
        found[job.id] = Ending(
            job, Outcome(kept["outcome"]), reasons.load(kept["cause"]), kept["ended"], report
        )
    return found


def specs(tx: Transaction, ids: Iterable[int]) -> dict[int, str | None]:
    return dict(_SPECS.fetch(tx, ids))


def split(
    tx: Transaction, skip_range: JobRecord, reason: Reason, times: Sequence[int], taken: slice
) -> tuple[list[JobRecord], JobRecord | None]:
    """Give each `taken` one of a skip range's due `times` a record of its own, which can be reopened as a job.

    Returns those records, and the skip range of the times after them, if there are any.
    """
    before, dues, after = times[: taken.start], times[taken], times[taken.stop :]
    previous = [_last_begun_before(tx, skip_range), *dues]
    parts: list[tuple[int, int | None, int | None, int | None, int]] = [
        *[(each[0], each[-1], len(each), None, 0) for each in [before] if each],
        *[(due, None, None, earlier, 1) for due, earlier in zip(dues, previous, strict=False)],
        *[(each[0], each[-1], len(each), dues[-1], 0) for each in [after] if each],
    ]
    template = NewJob._make(getattr(skip_range, name, None) for name in NewJob._fields)
    template = template._replace(sync=bool(skip_range.sync), serial=bool(skip_range.serial))
    further = [(template, SkipRange(reason, 0, 0, 1))] * (len(parts) - 1)
    ids = [skip_range.id, *history.add_skip_ranges(tx, further)]
    _RESIZE.run_each(tx, [(job, *part) for job, part in zip(ids, parts, strict=True)])
    judgement = Judgement(skip_range.judgement or Judgement.OWED)
    verdicts.judge(tx, [(skip_range._replace(id=job), judgement) for job in ids])
    # A further skip must not lengthen the first part over the times that now have records of their own.
    tx.connection.execute(
        cursors.update().where(cursors.c.series == skip_range.series).values(skip_ranges=None)
    )
    found = links.records(tx, ids)
    return [found[job] for job in ids if found[job].skips is None], found[ids[-1]] if after else None


def _last_begun_before(tx: Transaction, skip_range: JobRecord) -> int | None:
    query = select(jobs.c.due).where(
        IS_FINISHED, jobs.c.series == skip_range.series, jobs.c.due < skip_range.due
    )
    query = query.where(jobs.c.source == Source.SCHEDULE.value, jobs.c.started.is_not(None))
    return skip_range.previous or tx.connection.scalar(query.order_by(jobs.c.ordinal.desc()).limit(1))
