from tasktree.store import claims, history, queue
from tasktree.store.claims import Ending, Report
from tasktree.store.records import NewJob, Outcome

_PLAIN = NewJob(
    "a", "", "A", "job", None, None, None, "api", 2, False, True, None, None, "{}", None, None, 0, "{}"
)


def new_job(series="a", **changes):
    return _PLAIN._replace(series=series, **changes)


def add(store, *jobs):
    with store.write() as tx:
        return list(queue.add(tx, jobs))


def ready(store, server="here", sync=False):
    with store.read() as tx:
        return [claim.job.id for claim in claims.ready(tx, server, sync=sync, most=100)]


def finish(store, *ids, outcome=Outcome.SUCCEEDED, ago=0):
    with store.write() as tx:
        claims.finish(
            tx, [Ending(history.get(tx, job), outcome, None, tx.now - ago, Report()) for job in ids]
        )
