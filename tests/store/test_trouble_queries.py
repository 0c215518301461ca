from tasktree.store import work
from tasktree.store.active import claims
from tasktree.store.opening import Location, open_store
from tasktree.store.operating import trouble_queries
from tests.store.making import add, new_job, take


def fill(store, count):
    """A running job, and `count` of each kind of waiting job and work item."""
    take(store, *add(store, new_job("job:holder", mutex="m")))
    firsts = add(store, new_job("0a", schedule="/a"), new_job("0b", schedule="/b", mutex="m"))
    for job in (
        new_job("0a", schedule="/a"),
        new_job("job:holder"),
        new_job("job:m", serial=False, mutex="m"),
    ):
        firsts.append(add(store, *[job] * count)[0])
    add(store, *(new_job(f"job:{number}", priority=4) for number in range(count)))
    add(store, *(new_job(f"job:later {number}", ready_at=4e9) for number in range(count)))
    with store.write() as tx:
        for name in "ab":
            work.add(tx, name, [work.NewWorkItem("{}", None, None)] * count)
    return firsts


def look(tx):
    waiting = trouble_queries.first_waiting(tx, tx.now, claims.held(tx))
    return {job.id for job in waiting}, trouble_queries.oldest_work_items(tx)


def test_the_first_of_every_line_is_found(store):
    firsts = fill(store, 50)
    with store.read() as tx:
        waiting, items = look(tx)
    assert waiting >= set(firsts) and len(waiting) < 50
    assert {name: (bool(waits), aside) for name, (waits, aside) in items.items()} == dict.fromkeys(
        "ab", (True, None)
    )


def test_the_cost_does_not_grow_with_the_backlog(tmp_path):
    def steps(count):
        folder, counted = tmp_path / str(count), []
        with open_store(Location(folder / "tasktree.db", folder)) as store:
            fill(store, count)
            with store.read() as tx:
                tx.connection.connection.dbapi_connection.set_progress_handler(lambda: counted.append(1), 10)
                look(tx)
        return len(counted)

    assert steps(1000) <= steps(50) * 1.1
