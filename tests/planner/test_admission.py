"""The queues that avoid looking at every job give the answers that looking at every job would."""

import random

import pytest

from tasktree.planner import admission, waits
from tasktree.planner.admission import Holdings, Server, WaitingJobs
from tasktree.store.records import JobRecord
from tasktree.text import reasons
from tasktree.text.reasons import Code

POOLS = {"p": 2, "q": 3}
SERVERS = Server("a", 3, ("gpu",)), Server("b", 2)
_BLANK = JobRecord._make(None for _ in JobRecord._fields)._replace(
    slot="", priority=2, ready_at=0, serial=False
)


def random_facts(chance):
    series = chance.choice("abcdefghijkl")
    return {
        "series": series,
        "serial": series > "c",
        "priority": chance.randrange(3),
        "ready_at": chance.randrange(9),
        "sync": chance.random() < 0.3,
        "mutex": chance.choice([None, None, "m", "n"]),
        "pool": chance.choice([None, None, "p", "q"]),
        "pinned": chance.choice([None] * 5 + ["a", "b", "gpu"]),
    }


def by_the_rules(waiting, holdings, server):
    """The job that is to start next, found by asking about each."""

    def is_first_of_series(job):
        rivals = [each for each in waiting if each.serial and each.series == job.series]
        return not job.serial or job.id == min(rivals, key=admission.turn_in_series).id

    free = [job for job in waiting if is_first_of_series(job) and not holdings.obstacle(job, server)]
    return min(free, key=admission.turn, default=None)


@pytest.mark.parametrize("seed", range(10))
def test_waiting_jobs_start_as_the_rules_say(seed):
    chance, holdings, running = random.Random(seed), Holdings(POOLS), []
    queue = WaitingJobs(holdings)
    for number in range(1500):
        if (roll := chance.random()) < 0.3:
            queue.add(_BLANK._replace(id=number, **random_facts(chance)))
        elif roll < 0.55 and running:
            queue.remove(running.pop(chance.randrange(len(running))))
        elif roll < 0.6 and queue.jobs:
            queue.remove(chance.choice(list(queue.jobs.values())))
        elif holdings.free_workers(server := chance.choice(SERVERS)):
            job = queue.first(server)
            assert job == by_the_rules(list(queue.jobs.values()), holdings, server)
            if job:
                queue.start(job, server.name)
                running.append(job)


def test_a_wait_is_put_down_to_what_took_most_of_it():
    def run(name, start, end, **facts):
        return waits.OtherRun(_BLANK._replace(id=start, series=name, **facts), "h", name, "a", start, end)

    job = _BLANK._replace(id=0, series="own", sync=True, mutex="m")
    runs = (
        run("long", 1, 1800, sync=True),
        run("instant", 1800, 1801, sync=True),
        run("holder", 1801, 1900, mutex="m"),
    )
    drained = waits.Outage(reasons.of(Code.DRAINED, server="a"), 1900, 2000)
    found = waits.causes(job, "a", (1, 2000), runs, [drained])
    assert [(str(reason), seconds) for reason, seconds in found] == [
        ("sync job h (long)", 1800),
        ("the server a, which was drained", 100),
        ("the mutex m, held by job h (holder)", 99),
    ]
    assert reasons.load_waits(reasons.dump_waits(found)) == found
