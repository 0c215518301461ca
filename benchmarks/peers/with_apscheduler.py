"""APScheduler 3 with a warm process pool. It writes each run's due time to `dues.json`, as its jobs are not told."""

import json
import logging
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path

import body


def job_store(kind, pragmas=()):
    from apscheduler.jobstores.memory import MemoryJobStore
    from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
    from sqlalchemy import create_engine, event

    if kind == "memory":
        return MemoryJobStore()
    if kind == "wal":
        pragmas = "journal_mode = WAL", "synchronous = NORMAL", *pragmas
    engine = create_engine("sqlite:///jobs.db")

    @event.listens_for(engine, "connect")
    def tune(connection, _):
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")

    return SQLAlchemyJobStore(engine=engine)


def scheduler_on(store, **executors):
    from apscheduler.schedulers.background import BackgroundScheduler

    # By default it drops any run that is a second late.
    defaults = {"misfire_grace_time": None}
    return BackgroundScheduler(
        jobstores={"default": store}, executors=executors, job_defaults=defaults, timezone=UTC
    )


def warm_scheduler(kind, workers):
    from apscheduler.events import EVENT_JOB_EXECUTED
    from apscheduler.executors.pool import ProcessPoolExecutor

    scheduler = scheduler_on(job_store(kind), default=ProcessPoolExecutor(workers))
    done = []
    scheduler.add_listener(done.append, EVENT_JOB_EXECUTED)
    scheduler.start()
    for _ in range(workers):
        scheduler.add_job("time:sleep", args=[0.5])
    while len(done) < workers:
        time.sleep(0.01)
    done.clear()
    return scheduler, done


def intervals(kind, workers, count, first, last, every):
    """`count` jobs, each due every so many seconds from `first` to `last`."""
    scheduler, done = warm_scheduler(kind, workers)
    filler = scheduler
    if kind != "memory":  # Filling the store is not measured, so it need not be synced.
        filler = scheduler_on(job_store(kind, ["synchronous = OFF"]))
        filler.start(paused=True)
    window = {"start_date": datetime.fromtimestamp(first, UTC), "end_date": datetime.fromtimestamp(last, UTC)}
    for name in map(str, range(count)):
        filler.add_job(body.note, "interval", [name], id=name, seconds=every, **window)
    scheduler.wakeup()
    Path("ready").touch()
    while not Path("stop").exists():
        time.sleep(0.25)
    scheduler.shutdown()
    dues = defaultdict(list)
    for event in done:
        dues[event.job_id].append(event.scheduled_run_time.timestamp())
    Path("dues.json").write_text(json.dumps(dues))


def starts(kind, workers, count, pause_ms):
    """One-off jobs, each added while nothing else goes on."""
    scheduler, _ = warm_scheduler(kind, workers)
    for number in range(count):
        time.sleep(pause_ms / 1000)
        scheduler.add_job(body.note, args=[number, time.time()])
    time.sleep(0.5)
    scheduler.shutdown()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    action, kind, *numbers = sys.argv[1:]
    {"intervals": intervals, "starts": starts}[action](kind, *map(int, numbers))
