from tasktree.scheduling.from_code import intake
from tasktree.store.active import claims, offers, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.finished import history
from tasktree.store.records import Outcome, Stage, handle_of, id_of
from tasktree.text import reasons
from tests.store.making import add, finish, new_job, ready, take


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
    take(store, holder)
    low, high = add(store, new_job("b", mutex="m", priority=0), new_job("c", mutex="m", priority=4))
    assert ready(store) == []
    for ended, following in (holder, high), (high, low):
        finish(store, ended)
        assert ready(store) == [following]


def test_a_job_that_waits_for_its_server_or_the_sync_lane_keeps_nobody_from_its_mutex(store):
    away, sync, free = add(
        store,
        new_job("a", mutex="m", pinned="away"),
        new_job("b", mutex="m", sync=True),
        new_job("c", mutex="m"),
    )
    assert (ready(store, "away"), ready(store, sync=True)) == ([away, free], [sync])


def test_a_pool_offers_as_many_jobs_as_it_has_room_for_and_follows_its_size(store):
    ids = add(store, *(new_job(name, pool="db") for name in "abcde"))
    assert ready(store) == ids[:1]
    with store.write() as tx:
        offers.resize_pools(tx, {"db": 3})
    take(store, *ids[:2])
    assert ready(store) == ids[2:3]
    finish(store, ids[0])
    assert ready(store) == ids[2:4]


def test_an_urgent_job_takes_the_turn_of_an_earlier_one_of_its_name_that_has_not_started(store):
    (usual,) = add(store, new_job())
    (urgent,) = add(store, new_job(priority=4))
    assert ready(store) == [urgent]
    finish(store, urgent)
    assert ready(store) == [usual]


def test_jobs_that_fall_due_together_are_woken_in_bounded_steps(store, monkeypatch):
    monkeypatch.setattr(queue, "WAKE_AT_ONCE", 2)
    ids = add(store, *(new_job(name, ready_at=4e9) for name in "abc"))
    for expected, following in (ids[:2], 4e9), (ids, None):
        with store.write() as tx:
            tx.now = 4e9
            assert intake.admit(tx, None) == following
        assert ready(store) == expected


def test_a_pinned_job_is_offered_only_to_its_server(store):
    (job,) = add(store, new_job(pinned="web-1"))
    assert (ready(store, "web-2"), ready(store, "web-1")) == ([], [job])


def test_a_job_for_later_holds_up_no_other_of_its_name(store):
    later, now = add(store, new_job(ready_at=4e9), new_job())
    assert ready(store) == [now]
    with store.write() as tx:
        assert queue.next_delayed(tx) == 4e9
        tx.now = 4e9
        intake.admit(tx, None)
    assert ready(store) == [later]
    finish(store, later)
    assert ready(store) == [now]


def test_a_retry_frees_its_mutex_and_is_a_new_claim(store):
    job, other = add(store, new_job("a", mutex="m"), new_job("b", mutex="m"))
    take(store, job)
    with store.write() as tx:
        (held,) = claims.held(tx, "agent")
        claims.retry(tx, [(held, tx.now + 60, reasons.of(reasons.Code.ERROR, text="failed"))])
        assert claims.held(tx) == []
        record = history.get(tx, job)
    assert (record.stage, record.attempt, ready(store)) == (Stage.DELAYED, 2, [other])


def test_only_its_holder_may_correct_a_job_that_was_given_up(store):
    (job,) = add(store, new_job())
    take(store, job, agent="holder")
    finish(store, job, outcome=Outcome.INTERRUPTED)
    with store.write() as tx:
        record = history.get(tx, job)
        assert not claims.was_given_up(tx, record._replace(agent="stranger"))
        assert claims.was_given_up(tx, record)
        claims.correct(tx, Ending(record, Outcome.SUCCEEDED, None, tx.now, AttemptReport()))
        assert history.get(tx, job).outcome == "succeeded"


def test_text_that_a_database_refuses_does_not_fail_the_batch(store):
    (job,) = add(store, new_job(name="nul\0 and \udcff"))
    with store.read() as tx:
        assert history.get(tx, job).name == r"nul\x00 and \udcff"


def test_handles_are_distinct_and_reversible():
    assert [id_of(handle_of(job).upper()) for job in range(1, 2000)] == list(range(1, 2000))
    assert id_of("nonsense!!") is id_of("12") is None
