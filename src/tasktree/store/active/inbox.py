"""What a caller writes to queue jobs: rows in the stage DELAYED, and nothing that an agent would wait for.

The planner finds them there by their stage and time, never by their ids, so it does not matter in which order their
transactions commit. `from_code.intake` moves them on.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Double, Text, bindparam, case, func, select, true

from tasktree.store.database import (
    NEW_JOB_ID,
    Now,
    Sender,
    Store,
    StoreError,
    Transaction,
    batches,
    filled_in,
    locks_of,
)
from tasktree.store.records import NewJob, Outcome, Stage
from tasktree.store.sql import counters
from tasktree.store.sql.job_queries import INSERT, INSERTED, has_key, number
from tasktree.store.sql.prepared import BoundStatement, Lookup, Prepared, Row
from tasktree.store.sql.text import storable
from tasktree.store.tables import counters as counter_rows
from tasktree.store.tables import jobs, links

_AT_ONCE = 2000
_MOST_KEYS_LOCKED = 100
_ABANDONED_AFTER = 3600


class StartRequest(NamedTuple):
    job: NewJob
    after: Sequence[tuple[str, int]] = ()
    """The name and id of each job that it waits for."""
    cause: str | None = None
    """The dumped Reason that names the jobs in `after`. None if there are none."""
    unique_for: float | None = None


_READY_AT = NewJob._fields.index("ready_at")
_INSERT_ONE = Prepared(jobs.insert().returning(jobs.c.id), *INSERTED)
_EXISTS = Prepared(select(jobs.c.id).where(jobs.c.id == bindparam("job")), "job")

# A start with a key is three statements. Each has its own condition, so all three go in one round trip.
_NEW = {name: bindparam(f"new_{name}", type_=jobs.c[name].type) for name in INSERTED}
_NEW_NAMES = [value.key for value in _NEW.values()]
_SINCE = bindparam("since", type_=Double)
_known = jobs.alias("known")
_OF_KEY = select(_known.c.id).where(_known.c.key.is_not(None), _known.c.key == _NEW["key"])
_NOT_BEGUN = _OF_KEY.where(
    _known.c.stage.is_not(None),
    _known.c.stage < number(Stage.CLAIMED),
    _known.c.attempt == 1,
    # Merge only into a job with the same `after`.
    _NEW["cause"].is_(None) | (_known.c.cause == _NEW["cause"]),
)
_IS_GOOD = _known.c.stage.is_not(None) | (_known.c.outcome == Outcome.SUCCEEDED.value)
_MERGE = Prepared(
    jobs.update()
    .where(jobs.c.id == _NOT_BEGUN.with_only_columns(func.max(_known.c.id + 0)).scalar_subquery())
    # An agent may have claimed it meanwhile.
    .where(jobs.c.stage < number(Stage.CLAIMED), jobs.c.attempt == 1)
    .values(
        spec=_NEW["spec"],
        overrides=_NEW["overrides"],
        asked_again=_NEW["ready_at"],
        ready_at=case((jobs.c.ready_at < _NEW["ready_at"], jobs.c.ready_at), else_=_NEW["ready_at"]),
    )
    .returning(jobs.c.id),
    *(f"new_{name}" for name in ("key", "cause", "spec", "overrides", "ready_at")),
)
_WAS_MERGED = _NOT_BEGUN.where(
    *(_known.c[name].is_not_distinct_from(_NEW[name]) for name in ("spec", "overrides"))
).exists()
_IS_REPEAT = _OF_KEY.where(has_key(_known), _known.c.created > _SINCE, _IS_GOOD).exists()
_IF_NEW = jobs.insert().from_select(INSERTED, select(*_NEW.values()).where(~_WAS_MERGED, ~_IS_REPEAT))
_INSERT_UNLESS_KNOWN = Prepared(_IF_NEW.returning(jobs.c.id), *_NEW_NAMES, "since")
_TO_RETURN = _OF_KEY.where(has_key(_known), _IS_GOOD | (_known.c.ended >= _SINCE))
_LATEST = Prepared(_TO_RETURN.order_by(_known.c.created.desc()).limit(1), "new_key", "since")
_KNOWN_KEYS = Lookup(select(jobs.c.key).where(has_key()).distinct(), jobs.c.key)
_LINKED = "job", "name", "upstream", "exact", "always"
_LINK = Prepared(links.insert(), *_LINKED)
_LINK_OF_STEP = select(
    jobs.c.id, bindparam("as_name", type_=Text), bindparam("to", type_=BigInteger), true(), true()
).where(jobs.c.id == bindparam("step"))
_LINK_IF_NEW = Prepared(links.insert().from_select(_LINKED, _LINK_OF_STEP), "step", "as_name", "to")


def add_one(store: Store, request: StartRequest) -> int:
    """Queue a job in one round trip. Returns its id, or the id of the existing job with its key that it merged into."""
    if request.job.key is None:
        return add_new(store.send, request)
    steps = _keyed_steps(request, NEW_JOB_ID)
    latest = BoundStatement(_LATEST, (request.job.key, Now()))
    merged, added, *_, found = store.send([*steps, latest], keys=[request.job.key])
    return int((merged or added or found)[0][0])


def add_new(send: Sender, request: StartRequest) -> int:
    """Queue a new job, whatever jobs have its key."""
    job = request.job
    row = _row(job, Now(at_least=job.ready_at), NEW_JOB_ID, Stage.DELAYED.value, Now(), request.cause)
    linked = [
        BoundStatement(_LINK, (NEW_JOB_ID, name, upstream, True, True)) for name, upstream in request.after
    ]
    return int(send([BoundStatement(_INSERT_ONE, row), *linked])[0][0][0])


def is_seen_through(send: Sender, job: int) -> bool:
    """Whether the caller's own connection sees the job, which it may have written and not yet committed."""
    return bool(send([BoundStatement(_EXISTS, (job,))])[0])


def _keyed_steps(request: StartRequest, job_id: object) -> list[BoundStatement]:
    job, ready_at = request.job, Now(at_least=request.job.ready_at)
    since = Now(-request.unique_for) if request.unique_for else None
    row = _row(job, ready_at, job_id, Stage.DELAYED.value, Now(), request.cause)
    return [
        BoundStatement(_MERGE, (job.key, request.cause, job.spec, job.overrides, ready_at)),
        BoundStatement(_INSERT_UNLESS_KNOWN, (*row, since)),
        *(BoundStatement(_LINK_IF_NEW, (job_id, name, upstream)) for name, upstream in request.after),
    ]


def add(tx: Transaction, new: Sequence[NewJob], causes: Sequence[str | None] = ()) -> list[int]:
    """Queue jobs and return their ids. A job with a cause is a step: it waits for the jobs that it is linked to."""
    ids: list[int] = []
    for some in batches(new, _AT_ONCE):
        numbers = counters.take(tx, "job", len(some))
        _insert(tx, some, numbers, Stage.DELAYED.value, tx.now, causes[len(ids) : len(ids) + len(some)])
        ids += numbers
    tx.wake_planner = True
    return ids


def add_many(store: Store, requests: Sequence[StartRequest]) -> list[int]:
    """Queue all of the jobs or none. Returns what `add_one` would for each."""
    # Requests with the same key and `after` become one job. A request without a key is told apart by its index.
    names = [
        place if each.job.key is None else (each.job.key, each.cause) for place, each in enumerate(requests)
    ]
    distinct: dict[object, StartRequest] = {}
    for name, each in zip(names, requests, strict=True):
        if name in distinct:
            ready_at = min(distinct[name].job.ready_at, each.job.ready_at)
            each = each._replace(job=each.job._replace(ready_at=ready_at))
        distinct[name] = each
    keys = {each.job.key for each in distinct.values() if each.job.key}
    if len(keys) > _MOST_KEYS_LOCKED:
        # A job whose key no other has yet is simply inserted, without the slower statements of `_keyed_steps`.
        with store.read() as tx:
            known = {key for (key,) in _KNOWN_KEYS.fetch(tx, keys)}
        keys = {key for key in keys if storable(key) in known}
    keyed = [each for each in distinct.values() if each.job.key in keys]
    plain = {name: each for name, each in distinct.items() if each.job.key not in keys}
    began = 0.0

    def finish(tx: Transaction, ids: Sequence[int]) -> None:
        nonlocal began
        linked = zip(ids, plain.values(), strict=True)
        _LINK.run_each(tx, [(job, *link, True, True) for job, each in linked for link in each.after])
        _add_keyed(tx, keyed)
        began, tx.wake_planner = tx.now, True

    new, causes = [each.job for each in plain.values()], [each.cause for each in plain.values()]
    if store.is_farm or len(new) <= _AT_ONCE:
        with store.write_unlocked() as tx:
            finish(tx, ids := add(tx, new, causes))
    else:
        ids = _add_long_list(store, new, causes, finish)
    by_key, by_name = _latest_of(store, keys, began) if keys else {}, dict(zip(plain, ids, strict=True))
    return [by_name.get(name) or by_key[each.job.key] for name, each in zip(names, requests, strict=True)]


def _add_keyed(tx: Transaction, requests: Sequence[StartRequest]) -> None:
    """In a farm, these statements travel with the commit, so the rows that they lock are soon free again."""
    if not requests:
        return
    rows: dict[Prepared, list[Row]] = {}
    for request, job in zip(requests, counters.take(tx, "job", len(requests)), strict=True):
        for statement, values in _keyed_steps(request, job):
            rows.setdefault(statement, []).append(filled_in(values, tx.now, job))
    if tx.is_farm and len(requests) <= _MOST_KEYS_LOCKED:  # PostgreSQL has room for only so many locks.
        locks = locks_of([request.job.key or "" for request in requests])
        tx.send("SELECT pg_advisory_xact_lock(%s)", [(lock,) for lock in locks])
    for statement, values_of_each in rows.items():
        statement.run_each(tx, values_of_each)


def _latest_of(store: Store, keys: Iterable[str], since: float) -> dict[str | None, int]:
    found: dict[str | None, int] = {}
    try:
        with store.read() as tx:
            for some in batches(keys):
                sql, rows = _LATEST.bound(tx.dialect, [(key, since) for key in some])
                answers = tx.ask(*((sql, row) for row in rows))
                found |= {key: answer[0][0] for key, answer in zip(some, answers, strict=True)}
    except StoreError as error:
        error.in_doubt = True  # The jobs are queued, though their ids are not known.
        raise
    return found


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
    INSERT.run_each(tx, rows)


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


def _add_long_list(
    store: Store,
    new: Sequence[NewJob],
    causes: Sequence[str | None],
    finish: Callable[[Transaction, Sequence[int]], None],
) -> list[int]:
    """`finish` is called in the transaction that accepts the list."""
    with store.write() as tx:
        ids, began = counters.take(tx, "job", len(new)), tx.now
        counters.put(tx, name := f"list {ids[0]} {ids[-1]}", int(began))
    for start in range(0, len(new), _AT_ONCE):
        with store.write() as tx:
            if counters.find(tx, name) is None:
                raise StoreError(f"The store {store.label} gave up a list of jobs that took over an hour.")
            part = slice(start, start + _AT_ONCE)
            _insert(tx, new[part], ids[part], None, began, causes[part])
            if start + _AT_ONCE >= len(new):
                counters.put(tx, name, -ids[0])
                finish(tx, ids)
    with contextlib.suppress(StoreError):  # The list is accepted, so an agent will do the rest.
        while True:
            with store.write() as tx:
                if not go_on_with_long_lists(tx):
                    break
    return list(ids)


def go_on_with_long_lists(tx: Transaction) -> bool:
    """Make the next jobs of each accepted list visible, and delete abandoned lists. True if any became visible."""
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
