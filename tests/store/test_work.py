import pytest

from tasktree.store import work
from tasktree.store.database import StoreError
from tasktree.store.opening import open_store
from tasktree.store.work import ItemState, NewItem
from tests.store.making import add, finish, new_job


def item(key=None, deliver_at=None):
    return NewItem("{}", key, deliver_at)


def take(tx, job, most=10, state=ItemState.WAITING):
    return [each.id for each in work.take(tx, "t", job, f"{job}.1", state=state, between=(0, 999), most=most)]


def test_no_item_is_with_two_jobs_and_one_for_later_is_with_none(store):
    with store.write() as tx:
        first, _, second, third = work.add(tx, "t", [item(), item(deliver_at=4e9), item(), item()])
        work.add(tx, "other", [item()])
        assert (take(tx, 1, most=2), take(tx, 2), take(tx, 3)) == ([first, second], [third], [])
        assert not work.any_waiting(tx, "t")


def test_a_job_that_was_given_up_gets_no_more_items(store):
    (job,) = add(store, new_job())
    finish(store, job)
    with store.write() as tx:
        work.add(tx, "t", [item()])
        assert take(tx, job) == []


def test_a_key_is_ignored_only_while_one_with_it_waits(store):
    with store.write() as tx:
        assert len(work.add(tx, "t", [item("k"), item("k"), item(), item()])) == 3
        assert work.add(tx, "t", [item("k")]) == []
        assert len(work.add(tx, "other", [item("k")])) == 1
        take(tx, 1)
        assert len(work.add(tx, "t", [item("k")])) == 1


def test_five_failures_set_an_item_aside_until_it_is_retried_or_dropped(store):
    with store.write() as tx:
        (bad,) = work.add(tx, "t", [item()])
        for job in range(1, 6):
            assert take(tx, job) == [bad]
            work.fail(tx, job, f"{job}.1", bad, "boom")
            assert take(tx, job) == []
        assert take(tx, 6) == []
        assert [(each.id, each.error) for each in work.listing(tx, set_aside=True)] == [(bad, "boom")]
        assert work.retry(tx, "t", None) == 1
        assert (work.drop(tx, None, None), take(tx, 7), work.drop(tx, None, [bad])) == (0, [bad], 0)
        work.release(tx, 7)
        assert (work.drop(tx, None, [bad]), work.depths(tx)) == (1, {})
        assert work.add(tx, "t", [item()]) != [bad]


def test_an_item_added_in_one_statement_is_committed_and_waits_for_other_writers(location):
    def add(tx):
        return work.add_one(tx, "t\0", item())

    with open_store(location, patience=0.2) as store, open_store(location) as other:
        first = store.write_once(add)
        with other.write() as tx:
            assert [(each.id, each.type, each.state) for each in work.listing(tx)] == [
                (first, "t\\x00", "waiting")
            ]
            with pytest.raises(StoreError, match="locked"):
                store.write_once(add)
        assert store.write_once(add) > first
        with store.read() as tx:
            assert len(work.listing(tx)) == 2
