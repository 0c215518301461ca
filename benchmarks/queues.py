"""What a job costs when many others wait, and when jobs must take turns."""

import time
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.report import Row
from benchmarks.sites import Site
from tasktree import JobManager, JobOptions
from tests.faults.processes import cpu_seconds

_MEASURED = 2.0
"""Seconds for which a backlog is worked on."""


def _job(name, **options):
    return JobOptions(name, type="body", method="note", parameters=[name], **options)


def backlog(effort):
    """The agent's processor time for each job, while 20,000 or 200,000 others wait."""
    later = datetime.now(UTC) + timedelta(days=30)
    shapes = {
        "far in the future": lambda number: _job(f"j{number}", start_at=later),
        "under eight names": lambda number: _job(f"j{number % 8}"),
        "under 1,000 mutexes": lambda number: _job(f"j{number}", mutex=f"m{number % 1000}"),
    }
    few, many = effort.size(20_000), effort.size(200_000)
    rows = []
    for shape, make in shapes.items():
        small, large = effort.medians({count: partial(_cost, make, count) for count in (few, many)}).values()
        case = f"A job's processor time in the agent, with {many:,} others waiting {shape}"
        rows.append(Row(case, "ms", large["ms"], f"with {few:,}", small["ms"], ("≤", 1.5)))
    return rows


def _cost(make, count):
    with Site() as site, JobManager(site.config) as jobs:
        jobs.start_many(map(make, range(count)))
        site.schedule("first", "1d", more="Priority: Highest\n")
        agent = site.start_tasktree("agent")
        site.wait_for_notes(1)
        time.sleep(0.3)
        before, used, ends = len(site.notes()), cpu_seconds(agent.pid), time.monotonic() + _MEASURED
        while time.monotonic() < ends and len(site.notes()) < count * 0.9:
            jobs.start(_job("now")).wait() if make(0).start_at else time.sleep(0.2)
        done, used = len(site.notes()), cpu_seconds(agent.pid) - used
        return {"ms": used * 1000 / (done - before)}


def one_name(effort):
    """3,000 waiting jobs of one name, beside as many with names of their own."""
    count = effort.size(3000)

    def measure(name_of):
        with Site() as site, JobManager(site.config) as jobs:
            site.start_agent()
            jobs.start_many(_job(name_of(number)) for number in range(count))
            began = [note.began for note in site.wait_for_notes(count)]
        return {"seconds": max(began) - min(began)}

    one, own = effort.medians(
        {"one name": partial(measure, lambda number: "same"), "own names": partial(measure, "j{}".format)}
    ).values()
    case = f"{count:,} waiting jobs of one name: first start to last"
    return [Row(case, "s", one["seconds"], "names of their own", own["seconds"], ("≤", 3))]
