import pytest

from tasktree.store import work, work_taking
from tasktree.store.finished import history
from tasktree.store.opening import open_store
from tasktree.store.servers.presence import Mark
from tasktree.store.work import ItemState, NewWorkItem
from tasktree.store.work_taking import ItemFailure
from tests.store.making import add, new_job


@pytest.fixture
def jobs(store):
    ids = add(store, new_job(), new_job())
    with store.read() as tx:
        return [history.get(tx, each) for each in ids]


def item(key=None, deliver_at=None):
    return NewWorkItem("{}", key, deliver_at)


def take(tx, job, most=10, state=ItemState.WAITING):
    work_taking.wake_delayed(tx, "t", tx.now)
    return [each.id for each in work_taking.take(tx, "t", job, state, most=most, newest=10**6)]


def states(tx):
    return {each.id: each.state for each in work.listing(tx)}


def test_no_item_is_with_two_jobs_and_one_for_later_is_with_none(store, jobs):
    with store.write() as tx:
        first, later, second, third = work.add(tx, "t", [item(), item(deliver_at=4e9), item(), item()])
        work.add(tx, "other", [item()])
        assert (work.count_due(tx, "t"), work.count_due(tx, "t", most=2)) == (3, 2)
        assert (take(tx, jobs[0], most=2), take(tx, jobs[1])) == ([first, second], [third])
        assert work.next_due(tx, ["t", "other", "none"]) == {"t": 4e9, "other": 0}
        assert (states(tx)[later], work.depths(tx)["t"]) == ("waiting", {"taken": 3, "waiting": 1})


def test_an_attempt_that_was_given_up_cannot_settle_the_items_of_the_next(store, jobs):
    old, new = jobs[0], jobs[0]._replace(attempt=2)
    with store.write() as tx:
        work.add(tx, "t", [item(), item(), item()])
        ids = take(tx, old)
        work_taking.put_back(tx, old.id, None, "lost")
        assert take(tx, new) == ids
        work_taking.settle(tx, old, ids[:1], [ItemFailure(ids[1], 1, "boom", False, 0)], keep=())
        assert states(tx) == dict.fromkeys(ids, "taken")


@pytest.mark.parametrize(
    ("in_hand", "failed_before", "left", "suspects"),
    [(2, 0, [3], [2]), (2, 1, [1, 3], [2]), (9, 0, [1, 2, 3], []), (0, 0, [1, 2, 3], [])],
)
def test_after_a_crash_only_items_known_to_be_done_are_deleted(
    store, jobs, in_hand, failed_before, left, suspects
):
    with store.write() as tx:
        work.add(tx, "t", [item(), item(), item()])
        assert take(tx, jobs[0]) == [1, 2, 3]
        work_taking.put_back(tx, jobs[0].id, Mark(jobs[0].id, 1, in_hand, failed_before), "died")
        assert (take(tx, jobs[0]), take(tx, jobs[1], state=ItemState.SUSPECT)) == (left, suspects)


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_items_that_are_due_later_add_nothing_to_the_steps_of_a_query(store, jobs):
    def steps():
        counted = []
        with store.read() as tx:
            driver = tx.connection.connection.dbapi_connection
        driver.set_progress_handler(lambda: counted.append(1), 1)
        work.add_one(store, "t", item(deliver_at=5e9))
        work.add_one(store, "t", item())
        with store.write() as tx:
            assert work.any_waiting(tx, "t") and work.count_due(tx, "t") == 1
            work_taking.settle(tx, jobs[0], take(tx, jobs[0]), [], keep=())
            assert not work.any_waiting(tx, "t")
            work.add(tx, "t", [item(f"key {len(counted)}-{number}", deliver_at=5e9) for number in range(40)])
            driver.set_progress_handler(None, 1)
        return len(counted)

    few = steps()
    with store.write() as tx:
        work.add(tx, "t", [item(str(number), deliver_at=4e9) for number in range(2000)])
    assert steps() < 1.5 * few


@pytest.mark.parametrize("location", ["sqlite"], indirect=True)
def test_only_the_first_item_of_a_line_wakes_the_agents(store, monkeypatch):
    def wakes(item_type, deliver_at=None):
        woken = []
        monkeypatch.setattr("tasktree.store.servers.presence.wake_agents", woken.append)
        work.add_one(store, item_type, item(deliver_at=deliver_at))
        return bool(woken)

    assert [wakes("t"), wakes("t"), wakes("t", 1.0), wakes("other")] == [True, False, False, True]
    assert [wakes("t", 4e9), wakes("t", 4e9), wakes("t", 5e9), wakes("t", 3e9)] == [True, False, False, True]


def test_a_key_is_ignored_only_while_one_with_it_waits(store, jobs):
    with store.write() as tx:
        assert len(work.add(tx, "t", [item("k"), item("k"), item(), item()])) == 3
        assert work.add(tx, "t", [item("k")]) == []
        assert len(work.add(tx, "other", [item("k")])) == 1
        take(tx, jobs[0])
        assert len(work.add(tx, "t", [item("k")])) == 1


def test_five_failures_set_an_item_aside_until_it_is_retried_or_dropped(store, jobs):
    job = jobs[0]
    with store.write() as tx:
        (bad,) = work.add(tx, "t", [item()])
        for attempt in range(1, 6):
            assert take(tx, job) == [bad]
            work_taking.settle(tx, job, [], [ItemFailure(bad, attempt, "boom", False, 0)], keep=())
        assert take(tx, job) == []
        assert [(each.id, each.error) for each in work.listing(tx, set_aside=True)] == [(bad, "boom")]
        assert work.retry(tx, "t", None) == 1
        assert (work.drop(tx, None, None), take(tx, job), work.drop(tx, None, [bad])) == (0, [bad], 0)
        work_taking.settle(tx, job, [], [], keep=())
        assert (work.drop(tx, None, [bad]), work.depths(tx)) == (1, {})
        assert work.add(tx, "t", [item()]) != [bad]


def test_an_item_added_in_one_statement_is_committed_and_its_key_counts(store, location):
    first = work.add_one(store, "t\0", item("50% \\'"))
    assert work.add_one(store, "t\0", item("50% \\'")) is None
    with open_store(location) as other, other.read() as tx:
        assert [each[:4] for each in work.listing(tx)] == [(first, "t\\x00", "50% \\'", "waiting")]


def test_a_list_goes_by_types_and_keys_as_they_are_stored(store):
    with store.write() as tx:
        assert len(work.add(tx, "t\0", [item("k\0")])) == 1
        assert work.add(tx, "t\0", [item("k\0")]) == []
        assert work.next_due(tx, ["t\0", "other"]) == {"t\0": 0}
