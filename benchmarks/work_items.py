"""Work items beside huey on SQLite: adding and draining them, slow ones, and the time until one is taken.

huey leaves `fsync` unset by default, and SQLite then syncs every commit, as tasktree does; it is also measured
with `fsync` on and off. Its consumer logs warnings only. Draining is timed from the first item's note to the last's.
"""

import statistics
import time
from datetime import UTC, datetime, timedelta
from functools import partial

from benchmarks.folder import WORKERS, Folder
from benchmarks.report import Row
from benchmarks.sites import Site
from tasktree import WorkQueue
from tests.faults.processes import TASKTREE, cpu_seconds

_LEVEL, _DOUBLE = ("≥", 1), ("≥", 2)
_SLOW = 0.05
"""What `body.slow` takes."""
_IDLE = 2.5
"""Long enough for the job of the item before to have ended, so that each item has to start one."""
_PEERS = {
    # Name: fsync, workers, their kind, the targets for adding and for draining.
    f"huey, {WORKERS} processes": ("default", WORKERS, "process", _LEVEL, _DOUBLE),
    f"huey, {WORKERS} processes, `fsync=True`": ("on", WORKERS, "process", _LEVEL, _DOUBLE),
    f"huey, {WORKERS} processes, `fsync=False`": ("off", WORKERS, "process", None, None),
    "huey, its default of one thread": ("default", 1, "thread", None, _DOUBLE),
}


def work(effort):
    """10,000 work items added one by one, then drained."""
    count = effort.size(10_000, least=10)
    peers = {name: partial(_theirs, count, *options[:3]) for name, options in _PEERS.items()}
    found = effort.medians({"tasktree": partial(_ours, count)} | peers)
    return [
        Row(
            f"{count:,} work items {done}",
            "/s",
            found["tasktree"][done],
            name,
            found[name][done],
            options[place],
        )
        for done, place in (("added", 3), ("drained", 4))
        for name, options in _PEERS.items()
    ]


def _rates(folder, count, adding):
    times = [note.began for note in folder.wait_for_notes(count)]
    return {"added": count / adding, "drained": (count - 1) / (max(times) - min(times))}


def _ours(count):
    with Site() as site:
        site.schedule("Consume", "1s", "Consume", "Work item type: number\n")
        with WorkQueue(site.config) as queue:
            began = time.perf_counter()
            for number in range(count):
                queue.add("number", number)
            adding = time.perf_counter() - began
        site.start(TASKTREE, "agent")
        return _rates(site, count, adding)


def _theirs(count, fsync, workers, kind):
    with Folder() as folder:
        folder.finish(folder.start_peer("with_huey", "add", fsync, count))
        folder.start_peer("with_huey", "consume", fsync, workers, kind)
        return _rates(folder, count, float((folder.path / "seconds").read_text()))


def slow_items(effort):
    """200 work items of 50 ms with `Concurrency: 8`."""
    count = effort.size(200, least=WORKERS)
    found = effort.medians({"tasktree": partial(_our_slow, count), "huey": partial(_their_slow, count)})
    case, ours = f"{count:,} work items of 50 ms, `Concurrency: {WORKERS}`", found["tasktree"]
    return [
        Row(
            case,
            "s",
            ours["first to last"],
            f"huey, {WORKERS} processes",
            found["huey"]["first to last"],
            ("≤", 1),
        ),
        Row(
            f"{case}, from `add_many`",
            "s",
            ours["from adding"],
            "the limit",
            count * _SLOW / WORKERS,
            ("≤", 1.2),
        ),
    ]


def _our_slow(count):
    with Site() as site, WorkQueue(site.config) as queue:
        site.schedule(
            "Consume", "on arrival", "ConsumeSlowly", f"Work item type: number\nConcurrency: {WORKERS}\n"
        )
        site.start_agent()
        began = time.time()
        queue.add_many("number", range(count))
        ends = [note.began for note in site.wait_for_notes(count)]
        return {"first to last": max(ends) - min(ends) + _SLOW, "from adding": max(ends) - began}


def _their_slow(count):
    """Its consumer starts on a full queue, so that its polling does not count against it."""
    with Folder() as folder:
        folder.finish(folder.start_peer("with_huey", "add-slow", "default", count))
        folder.start_peer("with_huey", "consume", "default", WORKERS, "process")
        ends = [note.began for note in folder.wait_for_notes(count)]
        return {"first to last": max(ends) - min(ends) + _SLOW}


def arrival(effort):
    """From `add` to the item's method, on an idle agent."""
    count = effort.size(7, least=1)
    found = effort.medians(
        {"tasktree": partial(_our_arrivals, count), "huey": partial(_their_arrivals, count)}
    )
    case, ours = "From `add` to its method, on an idle agent", found["tasktree"]["ms"]
    return [
        Row(case, "ms", ours, target=("<", 15)),
        Row(case, "ms", ours, "huey, its defaults", found["huey"]["ms"], ("<", 1)),
    ]


def _our_arrivals(count):
    with Site() as site, WorkQueue(site.config) as queue:
        site.schedule("Consume", "on arrival", "Consume", "Work item type: number\n")
        site.start_agent()
        for _ in range(count):
            time.sleep(_IDLE)
            queue.add("number", time.time())
        return {
            "ms": 1000
            * statistics.median(note.began - float(note.name) for note in site.wait_for_notes(count))
        }


def _their_arrivals(count):
    with Folder() as folder:
        folder.finish(folder.start_peer("with_huey", "add", "default", 0))
        folder.start_peer("with_huey", "consume", "default", 1, "thread")
        folder.finish(folder.start_peer("with_huey", "trickle", "default", count, _IDLE))
        return {
            "ms": 1000 * statistics.median(note.began - note.due for note in folder.wait_for_notes(count))
        }


def due_later(effort):
    """What an occurrence costs the agent beside 500,000 work items that are due later, and beside a tenth of that."""
    many, seconds = effort.size(500_000, least=10), effort.size(15, least=2)
    found = effort.medians({size: partial(_occurrence_cost, size, seconds) for size in (many, many // 10)})
    case = f"The agent's CPU time for an occurrence, with {many:,} work items due later"
    return [Row(case, "ms", found[many]["ms"], f"with {many // 10:,}", found[many // 10]["ms"], ("≤", 1.5))]


def _occurrence_cost(later, seconds):
    """Each occurrence finds one item, so its job also counts the backlog and takes a batch."""
    with Site() as site, WorkQueue(site.config) as queue:
        queue.add_many("number", range(later), deliver_at=datetime.now(UTC) + timedelta(days=1))
        site.schedule("Consume", "1s", "Consume", "Work item type: number\n")
        agent = site.start_agent()[0].pid
        used = []
        for number in range(seconds + 2):
            queue.add("number", number)
            site.wait_for_notes(number + 1)
            used.append(cpu_seconds(agent))
        return {"ms": 1000 * (used[-1] - used[1]) / seconds}
