"""On random chains, no step runs early or twice, each has a job or a reason, and the forecast agrees.

Set SEEDS to try more sites.
"""

import os
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from tasktree.scheduling.planning import scheduler
from tasktree.site import insight
from tasktree.site.owed import requeueing
from tasktree.site.runs import running
from tasktree.store.active import links
from tasktree.store.records import FAILURES, Source
from tasktree.text import reasons
from tests.insight import simulated

HOUR = 3600
SEEDS = range(int(os.environ["SEEDS"])) if "SEEDS" in os.environ else [8, 29, 46, 76]
RULES = ["17m", "50m", "*/20 * * * *", "*/20 * * * *", "0 * * * *", "0 * * * *", "10 */3 * * *", "@02:00"]


def random_chains(site, rng):
    """Returns how long each schedule's jobs take."""
    site.config(workers=rng.choice([2, 3, 8]), databases={"master": "content", "web": "web"})
    seconds, rules = {}, {}
    for name in rng.sample("ABCDEFG", rng.randint(4, 7)):
        after = rng.sample(list(rules), min(len(rules), rng.choice([0, 1, 1, 1, 2, 2])))
        shared = {rules[each] for each in after}
        follows = len(shared) == 1 and rng.random() < 0.6
        when = None if follows else rng.choice(RULES)
        # Two intervals never share their due times.
        rules[name] = shared.pop() if follows else name if when.endswith("m") else when
        site.schedule(
            name,
            when,
            **({"After": after} if after else {}),
            Async=rng.choice(["true", "true", "false"]),
            Overlap=rng.choice(["skip", "skip", "queue", "allow", "replace"]),
            Catch_up=rng.choice(["once", "all", "none"]),
            Lock=rng.choice(["Job", "Job", "Job", "ContentDatabase"]),
            Mutex=rng.choice(["", "", "", "db"]),
            Retries=rng.choice(["0", "0", "1"]),
        )
        seconds[name] = rng.choice([2, 20, 200, 200, 700, 1500]) + rng.randrange(1, 64) / 64
    return seconds


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_steps_keep_their_promises(site, simulate, monkeypatch, seed):
    rng = random.Random(seed)
    start = int(datetime(2027, 1, 12, 21, tzinfo=UTC).timestamp()) + rng.randrange(HOUR)
    world = simulate(start - 24 * HOUR, random_chains(site, rng))
    schedules = {each.name: each for each in world.site.catalog.schedules.values()}
    assert not any(each.error for each in schedules.values())
    world.start(plans=False)
    for schedule in schedules.values():
        running.start(world.site, schedule, "test")  # So that its duration is on record.
    world.hear()
    world.run_to(start - HOUR)
    world.crash()
    starts = watch_starts(monkeypatch, schedules)

    monkeypatch.setattr(scheduler, "_PLAN_AT_ONCE", most := rng.choice([1, 2, 1000]))
    monkeypatch.setattr(scheduler, "_CHECK_AT_ONCE", most)
    world.run_to(start)
    world.start()
    for _ in range(8):
        world.failing = {name for name in schedules if rng.random() < 0.2}
        world.run_to(world.now + rng.randrange(HOUR))
        failed = [job for job in world.records() if job.outcome in FAILURES]
        if failed and rng.random() < 0.4:
            requeueing.retry_one(world.site, rng.choice(failed).handle, "test")
            world.hear()
        if rng.random() < 0.3:
            world.crash()
            world.run_to(world.now + rng.randrange(2 * HOUR))
            world.start()
    world.failing = set()
    world.run_to(world.now + HOUR + 1 / 128)

    monkeypatch.setattr(scheduler, "_PLAN_AT_ONCE", 1000)
    monkeypatch.setattr(scheduler, "_CHECK_AT_ONCE", 1000)
    before, until = world.records(), world.now + 5 * HOUR
    down = int(world.now) + rng.randrange(HOUR, 2 * HOUR)
    outage = (down, down + rng.randrange(30, 2 * HOUR)) if seed % 2 else None
    forecast = insight.forecast(world.site, until - world.now, outage)
    if outage:
        world.run_to(outage[0])
        world.crash()
        world.run_to(outage[1])
        world.start()
    world.run_to(until)

    records = [job for job in world.records() if job.source == Source.SCHEDULE]
    assert set(starts.values()) <= {1}
    check_records(world, schedules, records)
    check_forecast(forecast, before, records)


def watch_starts(monkeypatch, schedules):
    """As each job starts, checks what it is given. Returns how often each attempt at an occurrence started."""
    starts, send = Counter(), simulated._Worker.send

    def checked(worker, message):
        (order,) = message.jobs
        job, schedule = order.job, schedules[order.job.name]
        starts[job.name, job.slot, job.due, job.attempt] += 1
        assert [each.name for each in order.after or ()] == sorted(schedule.after)
        for _, before, *_ in order.after or ():
            assert before.outcome == "succeeded" and before.ended <= job.started
            assert before.due == job.due or not schedule.follows
        send(worker, message)

    monkeypatch.setattr(simulated._Worker, "send", checked)
    return starts


def check_records(world, schedules, records):
    own = {name: [job for job in records if job.name == name] for name in schedules}
    by_id = {job.id: job for job in records}
    for name, schedule in schedules.items():
        slot = own[name][0].slot if own[name] else ""
        if schedule.follows:  # It accounts for every occurrence of its heads, once.
            head = world.site.catalog.schedules[schedule.heads[0]].name
            theirs = [job for job in own[head] if job.slot == own[head][0].slot]
            assert count(job for job in own[name] if job.slot == slot) == count(theirs), name
        for job in own[name] if schedule.after else ():
            assert job.stage is not None or job.started or job.reason
            with world.store.read() as tx:
                awaited = [by_id[link.upstream] for link in links.of_steps(tx, [job.id])]
            if job.stage == -1:
                assert any(each.stage is not None for each in awaited)
                assert all(each.outcome in (None, "succeeded") for each in awaited)
            for before in awaited if job.started and not schedule.follows else ():
                # No later occurrence up to its own due time was left out, unless it was passed over.
                for other in own[before.name]:
                    if before.due < other.due <= job.due and other.slot == before.slot:
                        assert counts_for_nothing(other) or other.slot, (job, other)
            if job.code == "upstream" and job.slot == slot and not job.slot:
                assert world.why(name, job.due, 1).kind == "upstream"


def counts_for_nothing(job):
    code, facts = reasons.first_cause(reasons.load(job.cause)) if job.cause else (None, {})
    return code == "overlap" or "made_up" in facts


def count(records):
    return sum(job.skips or 1 for job in records)


def check_forecast(forecast, before, records):
    over = {job.id for job in before if job.stage is None}
    # A further attempt that is replaced before it begins leaves the job as it had ended.
    ended = max(job.ended or 0 for job in before)
    restored = [job for job in records if job.id not in over and job.stage is None and job.ended <= ended]
    records = [job for job in records if job not in restored]
    jobs = {(j.name, j.slot, j.due): j for j in records if j.id not in over and j.outcome != "skipped"}
    runs = {(run.schedule.name, run.slot, run.due): run for run in forecast.runs}
    for job in restored:
        assert runs.pop((job.name, job.slot, job.due)).start is None
    assert runs.keys() == jobs.keys()
    for key, job in jobs.items():
        assert runs[key].start == pytest.approx(job.started, abs=0.01), key

    def skipped(found):
        counts = Counter()
        for job in found:
            counts[job.name, job.slot, job.code] += (job.skips or 1) * (job.outcome == "skipped")
        return counts

    foreseen = Counter()
    for skip in forecast.skips:
        foreseen[skip.schedule.name, skip.slot, skip.reason.value] += skip.count
    assert foreseen == skipped(records) - skipped(before)
