"""Queuing one-off jobs from a program."""

import time

from benchmarks.report import Row
from benchmarks.sites import Site
from tasktree import JobManager, JobOptions


def start_many(effort):
    """`start_many` beside a loop of `start`, with a name for each job."""
    count = effort.size(100_000)

    def rate(size, start):
        options = [JobOptions(f"j{n}", type="body.note", parameters=[n]) for n in range(size)]
        with Site() as site, JobManager(site.config) as jobs:
            jobs.get_jobs()  # This opens the store.
            began = time.perf_counter()
            start(jobs, options)
            return {"rate": size / (time.perf_counter() - began)}

    many, single = effort.medians(
        {
            "start_many": lambda: rate(count, JobManager.start_many),
            "start": lambda: rate(effort.size(3000), lambda jobs, options: list(map(jobs.start, options))),
        }
    ).values()
    return [Row(f"`start_many` of {count:,}", "/s", many["rate"], "`start`", single["rate"], ("≥", 10))]
