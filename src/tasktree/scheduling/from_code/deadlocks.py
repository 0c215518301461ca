"""Finding jobs that wait for one another."""

from __future__ import annotations

from tasktree.planner.admission import Holdings, Server
from tasktree.store import policy
from tasktree.store.active import claims, offers
from tasktree.store.database import Transaction
from tasktree.store.finished import history
from tasktree.store.records import JobRecord, Stage
from tasktree.store.servers import agents
from tasktree.text.reasons import Code


def cause_of(tx: Transaction, waiter: int, awaited: int) -> str | None:
    """Why the running job `waiter` would wait for ever for the job `awaited`, if it would."""
    held = [job._replace(awaits=awaited) if job.id == waiter else job for job in claims.held(tx)]
    stuck = {job.id: job for job in held if job.awaits}
    targets = {job.id: history.get(tx, job.awaits or 0) for job in stuck.values()}
    holdings = Holdings[JobRecord](offers.pool_sizes(tx))
    for job in stuck.values():
        holdings.add(job, (job.server or "").casefold(), worker=False)
    needs_lane = any(target and target.sync for target in targets.values())
    tags = agents.tags_by_server(agents.unstopped(tx)) if needs_lane else {}
    servers = [Server(name, 0, its_tags) for name, its_tags in tags.items()]

    def obstacle(job: JobRecord) -> str | None:
        return _obstacle(job, targets[job.id], stuck, holdings, servers)

    # Take every waiting job to be stuck, then remove each whose awaited job can start in spite of the rest.
    while free := [job for job in stuck.values() if not obstacle(job)]:
        for job in free:
            holdings.remove(stuck.pop(job.id))
    return obstacle(stuck[waiter]) if waiter in stuck else None


def _parked_behind(target: JobRecord, stuck: list[JobRecord]) -> str | None:
    for holder in stuck:
        if target.key and holder.key == target.key:
            return f"it has the key of job {holder.handle} ({holder.name}), which waits"
    limit = policy.load(target.policy).most_at_once
    if limit and sum(job.series == target.series for job in stuck) >= limit:
        return f"the Concurrency of its task is {limit:,}, and as many of its jobs wait"
    return None


def _obstacle(
    waiter: JobRecord,
    target: JobRecord | None,
    stuck: dict[int, JobRecord],
    holdings: Holdings[JobRecord],
    servers: list[Server],
) -> str | None:
    if target is None or target.stage is None:
        return None
    if target.stage >= Stage.CLAIMED:
        return "it waits for this job in turn" if target.id in stuck else None
    if target.stage == Stage.PARKED:
        return _parked_behind(target, list(stuck.values()))
    if obstacle := holdings.shared_obstacle(target):
        holder = next((job for job in obstacle.holders if job.id == waiter.id), next(iter(obstacle.holders)))
        needs = {Code.MUTEX: f"the mutex {target.mutex}", Code.POOL: f"a place in the pool {target.pool}"}
        what = needs.get(obstacle.code, "its turn among the jobs of its name")
        return f"it needs {what}, which job {holder.handle} ({holder.name}) keeps while it waits"
    able = [server for server in servers if server.serves(target)]
    if target.sync and able and not any(map(holdings.lane_is_free, able)):
        names = ", ".join(server.name for server in able)
        return f"it is a sync job, and a job that waits keeps the sync lane on {names}; give one of them `Async: true`"
    return None
