"""What a caller writes to queue jobs: rows in the stage DELAYED, and nothing that an agent would wait for.

The planner finds them there by their stage and time, never by their ids, so it does not matter in which order their
transactions commit. `scheduling.intake` moves them on.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from sqlalchemy import bindparam, select

from tasktree.store import counters
from tasktree.store.database import NEW_JOB_ID, Now, Store, StoreError, Transaction, batches
from tasktree.store.prepared import Prepared, Step
from tasktree.store.records import NewJob, Stage
from tasktree.store.tables import counters as counter_rows
from tasktree.store.tables import jobs

_AT_ONCE = 2000
_ABANDONED_AFTER = 3600
_COLUMNS = *NewJob._fields, "id", "stage", "created", "attempt", "cause"
_READY_AT = NewJob._fields.index("ready_at")
_INSERT = Prepared(jobs.insert(), *_COLUMNS)
_INSERT_ONE = Prepared(jobs.insert().returning(jobs.c.id), *_COLUMNS)


def add_one(store: Store, job: NewJob) -> int:
    """Queue a job in one round trip, and return its id."""
    row = _row(job, Now(at_least=job.ready_at), NEW_JOB_ID, Stage.DELAYED.value, Now(), None)
    return int(store.send([Step(_INSERT_ONE, row)])[0][0][0])


def add(tx: Transaction, new: Sequence[NewJob], causes: Sequence[str | None] = ()) -> list[int]:
    """Queue jobs and return their ids. A job with a cause is a step: it waits for the jobs that it is linked to."""
    ids: list[int] = []
    for some in batches(new, _AT_ONCE):
        numbers = counters.take(tx, "job", len(some))
        _insert(tx, some, numbers, Stage.DELAYED.value, tx.now, causes[len(ids) : len(ids) + len(some)])
        ids += numbers
    tx.wake_planner = True
    return ids


def add_many(store: Store, new: Sequence[NewJob]) -> Sequence[int]:
    """Queue all of the jobs or none."""
    if store.is_farm or len(new) <= _AT_ONCE:
        with store.write_unlocked() as tx:
            return add(tx, new)
    return _add_long_list(store, new)


def _insert(
    tx: Transaction,
    new: Sequence[NewJob],
    ids: Sequence[int],
    stage: int | None,
    now: float,
    causes: Sequence[str | None] = (),
) -> None:
    rows = [
        _row(job, max(job.ready_at, now), job_id, stage, now, cause)
        for job, job_id, cause in zip(new, ids, causes or [None] * len(new), strict=True)
    ]
    _INSERT.run_each(tx, rows)


def _row(
    job: NewJob, ready_at: object, job_id: object, stage: int | None, now: object, cause: str | None
) -> tuple[object, ...]:
    return *job[:_READY_AT], ready_at, *job[_READY_AT + 1 :], job_id, stage, now, 1, cause


# SQLite has one lock for all writers, so a long list is written in short transactions. Its rows first have no stage,
# which hides them from every query. One commit then accepts the list, and further ones give its rows their stage.
# A counter named "list FIRST LAST" says how far it has come: while the list is being written it holds the time at
# which that began, and once the list is accepted, minus the first id that is still hidden.
_LISTS = Prepared(select(counter_rows).where(counter_rows.c.name.between("list ", "list!")))
_FORGET_LIST = Prepared(counter_rows.delete().where(counter_rows.c.name == bindparam("list")), "list")
_IN_RANGE = jobs.c.id.between(bindparam("first"), bindparam("last"))
_SHOW = Prepared(jobs.update().where(_IN_RANGE), "first", "last", "stage")
_DISCARD = Prepared(jobs.delete().where(_IN_RANGE), "first", "last")


def _add_long_list(store: Store, new: Sequence[NewJob]) -> Sequence[int]:
    with store.write() as tx:
        ids, began = counters.take(tx, "job", len(new)), tx.now
        counters.put(tx, name := f"list {ids[0]} {ids[-1]}", int(began))
    for start in range(0, len(new), _AT_ONCE):
        with store.write() as tx:
            if counters.find(tx, name) is None:
                raise StoreError(f"The store {store.label} gave up a list of jobs that took over an hour.")
            _insert(tx, new[start : start + _AT_ONCE], ids[start : start + _AT_ONCE], None, began)
            if start + _AT_ONCE >= len(new):
                counters.put(tx, name, -ids[0])
    with contextlib.suppress(StoreError):  # The list is accepted, so an agent will do the rest.
        while True:
            with store.write() as tx:
                if not go_on_with_long_lists(tx):
                    break
    return ids


def go_on_with_long_lists(tx: Transaction) -> bool:
    """Show the next jobs of each accepted list, and delete lists whose callers died. True if any were shown."""
    shown = False
    for name, progress in () if tx.is_farm else _LISTS.fetch(tx):
        first, last = map(int, name.split()[1:])
        if progress < 0:
            end = min(-progress + _AT_ONCE - 1, last)
            _SHOW.run_each(tx, [(-progress, end, Stage.DELAYED.value)])
            counters.put(tx, name, -end - 1)
            if end == last:
                _FORGET_LIST.run_each(tx, [(name,)])
            shown = tx.wake_planner = True
        elif tx.now - progress > _ABANDONED_AFTER:
            _DISCARD.run_each(tx, [(first, last)])
            _FORGET_LIST.run_each(tx, [(name,)])
    return shown
