from tasktree.store.active import claims, queue
from tasktree.store.active.claims import AttemptReport, Ending
from tasktree.store.finished import history
from tasktree.store.records import NewJob, Outcome, Stage

_PLAIN = NewJob._make(None for _ in NewJob._fields)._replace(
    slot="",
    name="A",
    category="job",
    source="api",
    priority=2,
    sync=False,
    serial=True,
    policy="{}",
    ready_at=0,
)


def new_job(series="a", **changes):
    return _PLAIN._replace(**{"series": series, "spec": "{}", **changes})


def add(store, *jobs):
    with store.write() as tx:
        return list(queue.add(tx, jobs))


def ready(store, server="here", sync=False):
    with store.write() as tx:
        return [claim.job.id for claim in claims.ready(tx, [server], sync=sync, most=100)]


def take(store, *ids, agent="agent"):
    with store.write() as tx:
        claims.take(
            tx, [history.get(tx, job).claimed(Stage.RUNNING, agent, "here", tx.now, None) for job in ids]
        )


def finish(store, *ids, outcome=Outcome.SUCCEEDED, ago=0):
    with store.write() as tx:
        claims.finish(
            tx, [Ending(history.get(tx, job), outcome, None, tx.now - ago, AttemptReport()) for job in ids]
        )
