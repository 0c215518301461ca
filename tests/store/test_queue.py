import random

from tasktree.store import claims, history, queue
from tasktree.store.claims import Ending, Report
from tasktree.store.records import Outcome, Stage, handle_of, id_of
from tests.store.making import add, finish, new_job, ready


def test_jobs_are_offered_by_priority_then_due_time_then_creation(store):
    late, early, urgent, also_early = add(
        store,
        new_job("a", ready_at=20),
        new_job("b", ready_at=10),
        new_job("c", ready_at=30, priority=4),
        new_job("d", ready_at=10),
    )
    assert ready(store) == [urgent, early, also_early, late]


def test_a_series_runs_one_after_another_but_its_slots_do_not_wait_for_each_other(store):
    first, second, other_slot = add(store, new_job(), new_job(), new_job(slot="web"))
    assert ready(store) == [first, other_slot]
    finish(store, first)
    assert ready(store) == [second, other_slot]


def test_a_mutex_passes_to_the_highest_priority(store):
    (holder,) = add(store, new_job("a", mutex="m"))
    low, high = add(store, new_job("b", mutex="m", priority=0), new_job("c", mutex="m", priority=4))
    for turn in (holder, high, low):
        assert ready(store) == [turn]
        finish(store, turn)


def test_a_pinned_job_is_offered_only_to_its_server(store):
    (job,) = add(store, new_job(pinned="web-1"))
    assert (ready(store, "web-2"), ready(store, "WEB-1")) == ([], [job])


def test_a_job_for_later_holds_up_no_other_of_its_name(store):
    later, now = add(store, new_job(ready_at=4e9), new_job())
    assert ready(store) == [now]
    with store.write() as tx:
        assert queue.next_delayed(tx) == 4e9
        tx.now = 4e9
        queue.wake_delayed(tx)
    assert ready(store) == [now]
    finish(store, now)
    assert ready(store) == [later]


def test_random_jobs_never_share_a_lock_and_all_get_their_turn(store):
    chance = random.Random(7)
    waiting = {}
    for step in range(400):
        if step < 250 and chance.random() < 0.6:
            new = [
                new_job(
                    chance.choice("abcdefg"),
                    mutex=chance.choice([None, "m", "n"]),
                    priority=chance.randrange(5),
                )
                for _ in range(chance.randint(1, 2))
            ]
            waiting |= zip(add(store, *new), new, strict=True)
        going = ready(store)
        locks = [lock for job in going for lock in (waiting[job].series, waiting[job].mutex) if lock]
        assert len(locks) == len(set(locks))
        assert bool(going) == bool(waiting)
        done = chance.sample(going, chance.randint(step >= 250 and bool(going), len(going)))
        finish(store, *done)
        for job in done:
            del waiting[job]
    assert not waiting


def test_a_retry_frees_its_mutex_and_is_a_new_claim(store):
    job, other = add(store, new_job("a", mutex="m"), new_job("b", mutex="m"))
    with store.write() as tx:
        claims.take(tx, [job], "agent", "here", running=True)
        assert claims.owned(tx, "agent") == {job: (1, None)}
        claims.retry(tx, history.get(tx, job), tx.now + 60, "failed")
        assert claims.owned(tx, "agent") == {}
        record = history.get(tx, job)
    assert (record.stage, record.attempt, ready(store)) == (Stage.DELAYED, 2, [other])


def test_only_its_holder_may_correct_a_job_that_was_given_up(store):
    (job,) = add(store, new_job())
    with store.write() as tx:
        claims.take(tx, [job], "holder", "here", running=True)
    finish(store, job, outcome=Outcome.INTERRUPTED)
    for agent, expected in (("stranger", "interrupted"), ("holder", "succeeded")):
        with store.write() as tx:
            claims.correct(tx, agent, Ending(history.get(tx, job), Outcome.SUCCEEDED, None, tx.now, Report()))
            assert history.get(tx, job).outcome == expected


def test_text_that_a_database_refuses_does_not_fail_the_batch(store):
    (job,) = add(store, new_job(name="nul\0 and \udcff"))
    with store.read() as tx:
        assert history.get(tx, job).name == r"nul\x00 and \udcff"


def test_handles_are_distinct_and_reversible():
    assert [id_of(handle_of(job).upper()) for job in range(1, 2000)] == list(range(1, 2000))
    assert id_of("nonsense!!") is id_of("12") is None
