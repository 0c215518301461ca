from tasktree.store import counters, history, logs, tables
from tasktree.store.history import Stretch
from tasktree.store.pruning import prune
from tests.store.making import add, finish, new_job

DAY = 86400


def kept(store):
    list(prune(store, 30))
    with store.read() as tx:
        return {job.id for job in history.finished(tx)}


def test_old_jobs_go_but_for_each_schedules_latest_ten(store):
    busy = add(store, *[new_job("busy", schedule="/busy", serial=False)] * 700)
    rare = add(store, *[new_job("rare", schedule="/rare", serial=False)] * 3)
    old_one_off, recent_one_off = add(store, new_job("job:a"), new_job("job:b"))
    finish(store, *busy, *rare, old_one_off, ago=31 * DAY)
    finish(store, recent_one_off, ago=29 * DAY)
    with store.write() as tx:
        skips = history.add_stretches(
            tx, [(new_job("busy", schedule="/busy"), Stretch("holiday", 1, 2, 2))] * 10
        )
        logs.append(tx, busy[0], "old")
    assert kept(store) == {*busy[-10:], *rare, recent_one_off, *skips}
    with store.read() as tx:
        assert logs.length(tx, busy[0]) == 0


def test_a_leap_of_the_clock_costs_no_history_unless_it_lasts(store):
    (job,) = add(store, new_job())
    finish(store, job, ago=3650 * DAY)
    with store.write() as tx:
        counters.put(tx, "pruned", int(tx.now - 3650 * DAY))
    assert kept(store) == kept(store) == {job}
    with store.write() as tx:
        counters.put(tx, "clock leap", int(tx.now - 8 * DAY))
    assert kept(store) == set()


def test_a_leap_before_the_first_pruning_costs_no_history(store):
    (job,) = add(store, new_job())
    finish(store, job, ago=3650 * DAY)
    with store.write() as tx:
        tx.connection.execute(tables.jobs.update().values(created=tx.now - 3650 * DAY))
    assert kept(store) == kept(store) == {job}
