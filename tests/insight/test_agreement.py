"""On random sites, the forecast is what the agent then does, and `why` is right about every occurrence.

Set SEEDS to try more sites.
"""

import os
import random
import re
from collections import Counter
from datetime import UTC, datetime

import pytest

from tasktree.planner import plan
from tasktree.scheduling.planning import occurrences
from tasktree.site import insight
from tasktree.site.runs import running
from tasktree.store.records import Source

HOUR = 3600
SEEDS = [0, 2, 4, 7, 10]
# Evenings before: an ordinary day, Copenhagen's spring change, a Friday, the autumn change, a Monday.
STARTS = [(2027, 1, 12, 19), (2027, 3, 27, 20), (2027, 5, 13, 19), (2027, 10, 30, 20), (2027, 6, 6, 18)]
RULES = [
    *("17m", "45m", "1h", "2h30m", "1d", "||Mon-Fri|50m", "||Sun,Tue,Fri|40m"),
    *("*/20 * * * *", "0 * * * *", "30 1,2,3 * * *", "@02:30", "15 0/30 * * * ?", "hourly between 5 and 50"),
    "||Mon-Fri|10 * * * *",
]


def random_site(site, rng, start):
    site.config(
        time_zone=rng.choice(["UTC", "Europe/Copenhagen"]),
        workers=rng.choice([1, 2, 3, 8]),
        pools={"pair": 2, "single": 1},
        server_tags=["gpu"],
        databases={"master": "content", "web": "web"},
    )
    seconds = {}
    for number in range(rng.randint(4, 7)):
        fields = {
            "Async": rng.choice(["true", "false"]),
            "Overlap": rng.choice(["skip", "skip", "queue", "allow", "replace"]),
            "Catch_up": rng.choice(["once", "all", "none"]),
            "Priority": rng.choice(["Lowest", "Normal", "Normal", "Highest"]),
            "Mutex": rng.choice(["", "", "db", "disk"]),
            "Lock": rng.choice(["Job", "Job", "Job", "None", "ContentDatabase"]),
            "Retries": rng.choice(["0", "1", "2"]),
            "Retry_delay": rng.choice(["10s", "10m"]),
            "Pool": rng.choice(["", "", "pair", "pair", "single"]),
            "Server": rng.choice(["", "", "gpu"]),
        }
        if rng.random() < 0.3:
            day = datetime.fromtimestamp(start + rng.choice([0, 12]) * HOUR, UTC).date()
            fields |= {"Holidays": str(day), "On_holiday": rng.choice(["skip", "next"])}
        if expires := random.Random(start + number).choice([None, None, "90s", "20m"]):
            fields["Expires"] = expires
        site.schedule(f"S{number}", rng.choice(RULES), **fields)
        seconds[f"S{number}"] = rng.choice([2, 20, 200, 200, 700, 1300, 3900]) + rng.randrange(1, 64) / 64
    return seconds


@pytest.fixture
def decisions(monkeypatch):
    """Every occurrence that the agent passes over, one by one: (timing, due) -> reason.

    A stretch is taken apart by replaying the planner from wake to wake, as an agent that was there would.
    """
    passed = {}

    def watched(timing, cursor, now, situation):
        step = plan(timing, cursor, now, situation)
        for skip in step.skips:
            passed.update(dict.fromkeys([(id(timing), skip.first), (id(timing), skip.last)], skip.reason))
        if any(skip.count > 2 for skip in step.skips):
            idle = type(situation)()
            moment = cursor.done
            while moment is not None and moment <= now:
                turn = plan(timing, cursor, moment, idle)
                for skip in step.skips:
                    dues = [each.first for each in turn.skips] if skip.reason == "holiday" else turn.runs
                    passed.update(
                        {(id(timing), due): skip.reason for due in dues if skip.first < due < skip.last}
                    )
                cursor, moment = turn.cursor, turn.wake
        return step

    monkeypatch.setattr(occurrences, "plan", watched)
    return passed


@pytest.mark.parametrize("seed", range(int(os.environ["SEEDS"])) if "SEEDS" in os.environ else SEEDS)
def test_forecast_and_why_agree_with_the_agent(site, simulate, decisions, seed):
    rng = random.Random(seed)
    start = int(datetime(*rng.choice(STARTS), tzinfo=UTC).timestamp()) + rng.randrange(HOUR)
    seconds = random_site(site, rng, start)
    world = simulate(start - 24 * HOUR, seconds)
    schedules = {each.name: each for each in world.site.catalog.schedules.values()}
    measure(world, schedules.values())
    world.run_to(start)
    world.start()
    world.run_to(start + rng.randrange(HOUR, 2 * HOUR) + 1 / 128)
    began, until = world.now, world.now + 9 * HOUR
    down = int(began) + rng.randrange(HOUR, 4 * HOUR)
    outage = (down, down + rng.randrange(30, 3 * HOUR)) if seed % 3 else None
    before = world.records()

    forecast = insight.forecast(world.site, until - began, outage)

    if outage:
        world.run_to(outage[0])
        world.crash()
        world.run_to(outage[1])
        world.start()
    world.run_to(until)
    records = world.records()
    check_forecast(forecast, before, records)
    check_why(world, schedules, records, decisions, rng, outage)


def measure(world, schedules):
    """One run of each by hand, on an agent that plans nothing, so that its duration is on record."""
    world.start(plans=False)
    for schedule in schedules:
        running.start(world.site, schedule, "test")
        world.hear()
        world.run_to(world.now + 3 * HOUR)  # One at a time, so that none expires.
    world.crash()


def check_forecast(forecast, before, records):
    over = {job.id for job in before if job.stage is None}
    made = [job for job in records if job.id not in over and job.outcome != "skipped"]
    jobs = {(job.name, job.slot, job.due): job for job in made}
    # The store keeps a job's last attempt, which is also the last to be listed.
    runs = {(run.schedule.name, run.slot, run.due): run for run in forecast.runs}
    assert runs.keys() == jobs.keys()
    assert jobs
    for key, job in jobs.items():
        run = runs[key]
        assert run.start == pytest.approx(job.started, abs=0.01), key
        if job.stage is None:
            assert (run.stopped or "succeeded") == job.outcome, key
        if job.outcome in ("succeeded", "cancelled") and job.started:
            assert run.end == pytest.approx(job.ended, abs=0.01), key

    def skipped(jobs):
        counts = Counter()
        for job in jobs:
            if job.outcome == "skipped":
                counts[job.name, job.slot, job.code.value] += job.skips or 1
        return counts

    foreseen = Counter()
    for skip in forecast.skips:
        foreseen[skip.schedule.name, skip.slot, skip.reason.value] += skip.count
    assert foreseen == skipped(records) - skipped(before)


def check_why(world, schedules, records, decisions, rng, outage):
    for name, schedule in schedules.items():
        jobs = {}
        for job in records:
            if job.name == name and job.source == Source.SCHEDULE and not job.skips:
                jobs.setdefault(job.due, []).append(job)
        for due, same in jobs.items():
            job, found = min(same, key=lambda job: job.slot), world.why(name, due)
            waiting, started = job.stage is not None, job.started is not None
            kind = [["cancelled", "ran"], ["queued", "running"]][waiting][started]
            if job.outcome == "skipped":  # It waited for a catch-up, until the next one took its place.
                assert (found.kind, found.due) == ("overlap", due), found
                continue
            assert (found.kind, found.job, found.due) == (kind, job.handle, due), found
            if started and job.attempt == 1 and job.started - due > 2:
                assert re.search("late, (mostly )?because", found.text), found

        passed = {due: reason for (timing, due), reason in decisions.items() if timing == id(schedule.timing)}
        for due, reason in passed.items():
            found = world.why(name, due)
            assert due in jobs or (found.kind, found.due) == (reason, due), (name, due, found)
            if found.kind == "missed":
                assert outage[0] <= due <= outage[1]
                assert "no agent ran from" in found.text
            if found.kind == "overlap":
                (other,) = [job for job in records if job.handle == found.job]
                assert other.name == name
                assert other.created <= max(due, outage[1] if outage else 0)
                assert (other.ended or world.now) >= due

        known = [*jobs, *passed]
        for due in rng.sample(known, min(len(known), 8)):
            moment = due + rng.choice([-7, 7])
            starts = {int(job.started) for job in records if job.name == name and job.started}
            if moment not in known and moment not in starts and min(known) < moment < world.now:
                found = world.why(name, moment, 1)
                assert found.kind == "not_an_occurrence", (name, moment, found)
