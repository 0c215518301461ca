"""A seeded mix of everything that decides who starts, on two real agents and both stores."""

import itertools
import random
import time

import pytest

from tasktree import JobManager, JobOptions, Priority
from tasktree.site import Site
from tasktree.site.runs import jobs
from tasktree.site.tree import schedules
from tasktree.store.active import queue
from tests.harness import wait_for

pytestmark = pytest.mark.slow

POOL, WORKERS = 2, 3
CODE = """
    def work(seconds=0.0, fails=0):
        job, began = current_job(), time.monotonic()
        time.sleep(seconds)
        note(job.handle, attempt=job.attempt, span=[began, time.monotonic()], server=os.environ["TASKTREE_SERVER"])
        assert job.attempt > fails
"""


def write_schedules(site, chance):
    for number in range(8):
        fields = {
            "Async": str(number % 3 > 0),
            "Priority": chance.choice(list(Priority)).label,
            "Overlap": chance.choice(["skip", "queue", "allow"]),
            "Lock": chance.choice(["Job", "Job", "None", "ContentDatabase"]),
            "Parameters": {"seconds": chance.choice([0, 0.02, 0.1]), "fails": int(number % 4 == 1)},
            **chance.choice([{}, {"Mutex": "m"}, {"Pool": "p"}]),
        }
        site.schedule(f"S{number}", "1s", "Work", Retries=1, Retry_delay="1s", **fields)


def one_off(chance, number):
    """Long stretches of like jobs, which go in batches, among jobs with limits."""
    plain = number // 60 % 2
    limits = {} if plain else chance.choice([{}, {"mutex": "m"}, {"pool": "p"}, {"mutex": "n", "pool": "p"}])
    return JobOptions(
        chance.choice(["a", "b", f"n{number}"]),
        type="site_code",
        method="work",
        parameters={
            "seconds": 0 if plain else chance.choice([0, 0.01]),
            "fails": int(chance.random() < 0.04),
        },
        priority=Priority.NORMAL if plain else chance.choice([Priority.NORMAL, Priority.HIGHEST]),
        retries=chance.randrange(2),
        retry_delay=0.05,
        **limits,
    )


def most_at_once(spans):
    steps = sorted((moment, step) for span in spans for moment, step in zip(span, (1, -1), strict=True))
    return max(itertools.accumulate(step for _, step in steps))


def test_the_promises_hold(site, either_store):
    chance = random.Random(11)
    site.config(
        workers=WORKERS, pools={"p": POOL}, databases={"master": "content", "web": "content"}, **either_store
    )
    site.code(CODE)
    site.command("Work", Type="site_code", Method="work")
    write_schedules(site, chance)
    manager = JobManager(site.config_file)
    started = [manager.start(one_off(chance, number)) for number in range(240)]
    agents = [site.start_agent(env={"TASKTREE_SERVER": server}) for server in "ab"]
    disabled = {}
    with Site(site.config_file) as opened:
        for number in range(240, 480):
            started.append(manager.start(one_off(chance, number)))
            if chance.random() < 0.05:
                chance.choice(started).cancel()
            if number % 30 == 0:
                name = f"S{number // 30 % 8}"
                wait_for(lambda name=name: jobs.finished(opened, name, 1))
                schedules.switch(opened, name, who="test", enabled=False)
                disabled[name] = time.time()

        def active():
            with opened.store.read() as tx:
                return queue.active(tx)

        wait_for(lambda: not active(), 90)
        assert [agent.stop() for agent in agents] == [0, 0]
        records = {row.job.handle: row.job for row in jobs.finished(opened) if not row.job.skips}

    notes = site.notes()
    attempts = [(note["what"], note["attempt"]) for note in notes]
    assert len(attempts) == len(set(attempts)), "an attempt ran twice"
    occurrences = [(job.series, job.slot, job.due) for job in records.values() if job.schedule]
    assert len(occurrences) == len(set(occurrences)), "an occurrence became two jobs"
    assert {job.handle for job in started} <= records.keys()
    for handle, job in records.items():
        assert job.outcome in ("succeeded", "failed", "cancelled") and (
            job.outcome == "succeeded" or job.reason
        )
        assert job.outcome == "cancelled" or (handle, job.attempt) in attempts
        assert (job.started or 0) < disabled.get(job.name, 4e9) + 2, "it began after it was disabled"
    held = {}
    for note in notes:
        job, server = records[note["what"]], note["server"]
        assert job.pinned in (None, server)
        limits = [(("workers", server), WORKERS)]
        limits += [(("lane", server), 1)] * job.sync + [((job.series, job.slot), 1)] * job.serial
        limits += [(("mutex", job.mutex), 1)] * bool(job.mutex) + [(("pool", job.pool), POOL)] * bool(
            job.pool
        )
        for limit in limits:
            held.setdefault(limit, []).append(note["span"])
    assert {
        name: most_at_once(spans) for (name, most), spans in held.items() if most_at_once(spans) > most
    } == {}
