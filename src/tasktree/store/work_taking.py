"""Work items in a job's hands: giving them to an attempt, and settling them.

Each change names its items and the attempt that holds them. So it can be made twice, and an attempt that was given up
for dead cannot touch what the job's next attempt has taken.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, case, func, literal_column, select

from tasktree.store.database import Transaction
from tasktree.store.records import JobRecord
from tasktree.store.servers.presence import Mark
from tasktree.store.sql.prepared import MOST, Prepared, quoted
from tasktree.store.tables import work_items as items
from tasktree.store.work import DELAYED_AND_DUE, MOST_ATTEMPTS, OF_TYPE, ItemState, is_in, oldest_first

_MOST_BYTES_TAKEN = 8 << 20
_WAKE_AT_ONCE = 1000


class TakenItem(NamedTuple):
    id: int
    payload: str
    attempt: int


class ItemFailure(NamedTuple):
    item: int
    attempt: int
    error: str
    is_suspect: bool
    """Whether its job died or was stopped on it."""
    delay: float


_AGAIN = case((items.c.suspect, ItemState.SUSPECT.value), else_=ItemState.WAITING.value)
_RIPE = Prepared(DELAYED_AND_DUE.limit(MOST).with_for_update(skip_locked=True), "of_type", "until", "most")
_ONE = items.update().where(items.c.id == bindparam("item"))
_WAKE = Prepared(_ONE.values(state=_AGAIN), "item")
_later = items.alias("later")
# An item that a caller added in its own transaction replaces one with its key that was never tried.
_IS_REPLACED = (
    items.c.key.is_not(None)
    & (items.c.attempts == literal_column("0"))
    & select(_later.c.id)
    .where(_later.c.key.is_not(None), _later.c.type == items.c.type, _later.c.key == items.c.key)
    .where(_later.c.id > items.c.id, _later.c.id <= bindparam("newest"))
    .where(_later.c.state == quoted(ItemState.WAITING))
    .exists()
)
_TO_TAKE = (
    select(items.c.id, func.length(items.c.payload), _IS_REPLACED)
    .where(items.c.id <= bindparam("newest"))
    .limit(MOST)
    .with_for_update(skip_locked=True)  # Another server's job may be taking items too.
)
_NEXT = {
    state: Prepared(oldest_first(_TO_TAKE, state), "of_type", "newest", "most")
    for state in (ItemState.WAITING, ItemState.SUSPECT)
}
_TAKE = Prepared(_ONE, "item", "state", "job", "tried")
_HOLDER = items.c.job == bindparam("holder"), items.c.tried == bindparam("run")
_HELD = Prepared(select(items.c.id).where(*_HOLDER), "holder", "run")
_AS_TAKEN = select(items.c.id, items.c.payload, items.c.attempts + 1).order_by(items.c.id)
_TAKEN = Prepared(_AS_TAKEN.where(*_HOLDER), "holder", "run")
_WITH_JOB = Prepared(select(items.c.id, items.c.attempts).where(_HOLDER[0]), "holder")
_DELETE = Prepared(items.delete().where(items.c.id == bindparam("item")), "item")
_RELEASE = Prepared(_ONE.values(state=_AGAIN, job=None), "item")
_FAIL = Prepared(_ONE.values(job=None), "item", "state", "attempts", "error", "suspect", "deliver_at")
_MORE_THAN_ONE_EACH = select(func.count() - func.count(items.c.job.distinct()))
_IN_BATCHES = Prepared(_MORE_THAN_ONE_EACH.where(OF_TYPE, is_in(ItemState.TAKEN)), "of_type")


def wake_delayed(tx: Transaction, item_type: str, until: float) -> None:
    """Have the first thousand of the items that are due by then wait with the others."""
    _WAKE.run_each(tx, _RIPE.fetch(tx, item_type, until, _WAKE_AT_ONCE))


def take(
    tx: Transaction, item_type: str, job: JobRecord, state: ItemState, *, most: int, newest: int
) -> list[TakenItem]:
    """Give an attempt that holds no items the oldest items in that state, up to the id `newest`."""
    rows, size = [], 0
    found = _NEXT[state].fetch(tx, item_type, newest, most)
    while replaced := [(item,) for item, _, is_replaced in found if is_replaced]:
        _DELETE.run_each(tx, replaced)
        found = _NEXT[state].fetch(tx, item_type, newest, most)
    for item, length, _ in found:
        rows.append((item, ItemState.TAKEN.value, job.id, job.run))
        if (size := size + length) > _MOST_BYTES_TAKEN:
            break
    _TAKE.run_each(tx, rows)
    return list(map(TakenItem._make, _TAKEN.fetch(tx, job.id, job.run))) if rows else []


def settle(
    tx: Transaction,
    job: JobRecord,
    done: Collection[int],
    failures: Sequence[ItemFailure],
    keep: Collection[int],
) -> None:
    """Delete what is done, count what failed, and put back all else that the attempt holds but does not keep."""
    held = {item for (item,) in _HELD.fetch(tx, job.id, job.run)}
    _settle(tx, held.difference(keep), done, failures)


def put_back(tx: Transaction, job: int, mark: Mark | None, error: str) -> None:
    """Settle the items of a job whose agent died, by the last mark of its worker."""
    attempts = {row[0]: row[1] for row in _WITH_JOB.fetch(tx, job)}
    done, failures = [], []
    if mark and mark.work_item in attempts:  # Otherwise the mark is from the batch before.
        failures.append(ItemFailure(mark.work_item, attempts[mark.work_item] + 1, error, True, 0))
        if not mark.failed_items:  # If some had failed, only the dead agent knew which, so all are put back.
            done = [item for item in attempts if item < mark.work_item]
    _settle(tx, set(attempts), done, failures)


def are_in_batches(tx: Transaction, item_type: str) -> bool:
    """Whether a job holds more than one item, so that some may yet be taken back from it."""
    return bool(_IN_BATCHES.fetch(tx, item_type)[0][0])


def _settle(tx: Transaction, held: set[int], done: Collection[int], failures: Sequence[ItemFailure]) -> None:
    failures = [each for each in failures if each.item in held]
    _DELETE.run_each(tx, [(item,) for item in done if item in held])
    _FAIL.run_each(tx, [_failed(each, tx.now) for each in failures])
    untouched = held.difference(done, (each.item for each in failures))
    _RELEASE.run_each(tx, [(item,) for item in untouched])
    if failures or untouched:
        tx.wake_agents = True


def _failed(failure: ItemFailure, now: float) -> tuple[object, ...]:
    is_last = failure.attempt >= MOST_ATTEMPTS
    state, again = (ItemState.SET_ASIDE, None) if is_last else (ItemState.DELAYED, now + failure.delay)
    return failure.item, state.value, failure.attempt, failure.error, failure.is_suspect, again
