"""What `After` costs: for each step of a chain that runs, and for a large site that has many chains."""

import sys
import time
from functools import partial

from benchmarks.report import Row
from benchmarks.sites import Site, numbered
from tests.faults.processes import TASKTREE

_LENGTH = 10
_WITHOUT = "the same without `After`"
_LOAD = "from tasktree.site import Site; Site().catalog"


def chain(effort):
    """A chain of 100 steps that do nothing, from the start of the first to the start of the last."""
    count = effort.size(100, least=2)

    def measure():
        site.forget_notes()
        site.time(TASKTREE, "run", "s0", "--chain")
        began = sorted(note.began for note in site.wait_for_notes(count))
        time.sleep(0.5)
        return {"ms": (began[-1] - began[0]) / (count - 1) * 1000}

    with Site() as site:
        for number in range(count):
            site.schedule(numbered(number), "", more=f"After: s{number - 1}\n" if number else "")
        site.start_agent()
        ours = effort.medians({"tasktree": measure})["tasktree"]
    return [Row(f"A chain of {count} steps: each step", "ms", ours["ms"], target=("<", 15))]


def many_chains(effort):
    """10,000 daily schedules in chains of ten, beside the same with a Schedule in place of each `After`."""
    count = effort.size(10_000, least=_LENGTH)

    def measure(site):
        return {
            "loading": site.time(sys.executable, "-c", _LOAD),
            "`list`": site.time(TASKTREE, "list"),
            "`forecast`": site.time(TASKTREE, "forecast"),
        }

    with Site() as chained, Site() as plain:
        for number in range(count):
            when = "daily at {:02}:{:02}".format(*divmod(number // _LENGTH % 1440, 60))
            plain.schedule(numbered(number), when)
            if number % _LENGTH:
                chained.schedule(numbered(number), "", more=f"After: s{number - 1}\n")
            else:
                chained.schedule(numbered(number), when)
        ours, theirs = effort.medians(
            {"chains": partial(measure, chained), "plain": partial(measure, plain)}
        ).values()
    return [
        Row(f"{count:,} schedules in chains of ten: {name}", "s", took, _WITHOUT, theirs[name], ("≤", 1.5))
        for name, took in ours.items()
    ]
