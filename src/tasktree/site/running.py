"""Running a schedule by hand: now, for a range of the past, or in this very process."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import json
import signal
import threading
from collections.abc import Callable, Iterator, Sequence

from tasktree import clock
from tasktree.api.current import RunningJob
from tasktree.errors import ProblemsError, TasktreeError
from tasktree.planner import Cursor, Situation, upcoming
from tasktree.scheduling import identity, transitions
from tasktree.scheduling.occurrences import previous_run
from tasktree.scheduling.specs import jobs_of, setup_of, spec_of
from tasktree.secrets import Secrets
from tasktree.site import jobs as site_jobs
from tasktree.site.core import Site
from tasktree.store import agents, audit, claims, drains, history, presence, queue, schedules
from tasktree.store.agents import AgentRecord, Role
from tasktree.store.claims import Ending, Report
from tasktree.store.database import Store, StoreError, Transaction
from tasktree.store.records import JobRecord, NewJob, Outcome, Source, Stage
from tasktree.tasks.schedule import Schedule

LARGEST_BACKFILL = 10_000


def start(site: Site, schedule: Schedule, who: str, dues: Sequence[int] | None = None) -> list[JobRecord]:
    """Queue a run, or with `dues` one for each of those times, in order. `Last run` does not move."""
    store = site.writable_store()
    with store.write() as tx:
        live = [agent.server for agent in agents.responsive(store, tx) if agent.role == Role.SERVICE]
        if schedule.server and not live and schedule.server.casefold() != site.settings.server.casefold():
            raise TasktreeError(
                f"{schedule.name} runs only on {schedule.server}, where no agent is up; try --here."
            )
        drained = drains.drained(tx)
        servers = [name for name in live if name.casefold() not in drained] or live or [site.settings.server]
        ids = queue.add(tx, _jobs(site, tx, schedule, servers, dues))
        audit.add(tx, who, "run" if dues is None else "backfill", schedule.path)
        return _records(tx, ids)


def repeat(site: Site, handle: str, who: str) -> list[JobRecord]:
    """Queue a finished job again: a one-off with its parameters, a schedule's as the file now stands."""
    with site.writable_store().write() as tx:
        job = site_jobs.record(tx, handle)
        if job.schedule is None:
            new = NewJob._make(getattr(job, name, None) for name in NewJob._fields)
            new = new._replace(ready_at=tx.now, spec=history.details(tx, job.id).spec)
            audit.add(tx, who, "run again", f"{job.name} ({job.handle})")
            return _records(tx, queue.add(tx, [new]))
        keys = [known.key for known in schedules.identities_by(tx, "series", [job.series])]
    schedule = site.catalog.schedules.get(keys[0]) if keys else None
    return start(site, schedule or site.catalog.find(job.schedule), who)


def times_between(schedule: Schedule, first: int, last: int) -> list[int]:
    """The occurrences of a range, both ends included. An interval is counted from the start of the range."""
    if schedule.error:
        raise ProblemsError([schedule.error])
    timing = dataclasses.replace(schedule.timing, file_last_run=None)
    times = itertools.takewhile(lambda due: due <= last, upcoming(timing, None, first, Situation()))
    found = list(itertools.islice(times, LARGEST_BACKFILL + 1))
    if len(found) > LARGEST_BACKFILL:
        raise TasktreeError(
            f"That range has more runs than the limit of {LARGEST_BACKFILL:,}; take it in parts."
        )
    return found


def here(
    site: Site, schedule: Schedule, who: str, on_failure: Callable[[BaseException], object] | None = None
) -> JobRecord:
    """Run it in this process, which imports the site's code, and return the finished job.

    There is no timeout and no retry, and its output is not kept. `on_failure` gets the exception.
    """
    from tasktree.worker.attempt import Attempt
    from tasktree.worker.workplace import Workplace

    store, settings = site.writable_store(), site.settings
    workplace = Workplace(setup_of(settings, site.catalog.features))
    me = agents.new(settings.server, Role.SINGLE, clock.now())
    own = presence.Presence(store.writable_run_folder(), me.id)
    try:
        with store.write() as tx:
            new = _jobs(site, tx, schedule, [settings.server], None)[0]._replace(sync=False, pinned=None)
            new = new._replace(policy="{}")
            (job,) = _records(tx, queue.add(tx, [new]))
            if job.stage != Stage.READY:
                raise TasktreeError(
                    f"{schedule.name}, or a job with its mutex, is active; see `tasktree jobs`."
                )
            tx.ready.clear()
            agents.beat(tx, me)
            claims.take(tx, [job.id], me.id, me.server, running=True)
            audit.add(tx, who, "run", schedule.path)
            saved, started = schedules.saved_properties(tx, job.series), tx.now

        def mark(work_item: int) -> None:
            presence.write_mark(own.marks, 0, presence.Mark(job.id, 1, work_item))

        mark(0)
        workplace.enter()
        attempt = Attempt(workplace, job, json.loads(new.spec or ""), json.loads(saved or "{}"), mark=mark)
        with _attended(store, me, attempt.job):
            body = attempt.run()
        secrets = Secrets(settings.secrets)
        messages = json.dumps(list(map(secrets.hide, attempt.job.status.messages)))
        result = body.get("result") and secrets.hide_in_json(body["result"])
        report = Report(started, body.get("processed"), body.get("total"), messages, result)
        with store.write() as tx:
            transitions.return_work(tx, job, 0, None)
            if "properties" in body:
                schedules.update(tx, {job.series: {"properties": body["properties"]}})
            outcome = Outcome.FAILED if "error" in body else Outcome.SUCCEEDED
            outcome = Outcome.CANCELLED if attempt.job.cancel_requested else outcome
            ending = Ending(job, outcome, body.get("error") and secrets.hide(body["error"]), tx.now, report)
            if job.id in claims.owned(tx, me.id):
                transitions.end_attempts(tx, settings, [ending])
            else:
                claims.correct(tx, me.id, ending)
            agents.stop(tx, me.id, tx.now)
            (job,) = _records(tx, [job.id])
        presence.forget(store.run_folder, me.id)
    finally:
        own.close()
    if attempt.failure and on_failure:
        on_failure(attempt.failure)
    return job


@contextlib.contextmanager
def _attended(store: Store, me: AgentRecord, job: RunningJob) -> Iterator[None]:
    """Do an agent's part: keep up a heartbeat, and pass on a cancellation or Ctrl-C."""
    over = threading.Event()

    def beat() -> None:
        while not over.wait(me.heartbeat):
            with contextlib.suppress(StoreError), store.write() as tx:
                agents.beat(tx, me)
                if any(held.cancel for held in claims.owned(tx, me.id).values()):
                    job.cancel_requested = True

    def interrupt(*_: object) -> None:
        job.cancel_requested = True
        raise KeyboardInterrupt

    usual = signal.signal(signal.SIGINT, interrupt)
    thread = threading.Thread(target=beat, name="tasktree-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        over.set()
        thread.join()


def _jobs(
    site: Site, tx: Transaction, schedule: Schedule, servers: Sequence[str], dues: Sequence[int] | None
) -> list[NewJob]:
    if schedule.error:
        raise ProblemsError([schedule.error])
    catalog = site.catalog
    series = identity.register(tx, [schedule], catalog.schedules)[schedule.key].series
    spec = spec_of(schedule, catalog.trees.get(schedule.database))
    templates = [
        job._replace(spec=spec, ready_at=tx.now)
        for job in jobs_of(schedule, series, site.settings, lambda: servers)
    ]
    if dues is None:
        position = schedules.positions(tx, [series]).get(series)
        previous = previous_run(schedule, position and Cursor.load(position.cursor), tx.now)
        return [job._replace(source=Source.MANUAL.value, previous=previous) for job in templates]
    return [
        job._replace(source=Source.BACKFILL.value, serial=True, due=due, previous=previous)
        for previous, due in zip([None, *dues], dues, strict=False)
        for job in templates
    ]


def _records(tx: Transaction, ids: Sequence[int]) -> list[JobRecord]:
    return [job for job in (history.get(tx, each) for each in ids) if job]
