"""Work items added one by one and then drained, beside huey on SQLite.

huey leaves `fsync` unset by default, and SQLite then syncs every commit, as tasktree does; it is also measured
with `fsync` on and off. Its consumer logs warnings only. Draining is timed from the first item's note to the last's.
"""

import time
from functools import partial

from benchmarks.folder import WORKERS, Folder
from benchmarks.report import Row
from benchmarks.sites import Site
from tasktree import WorkQueue
from tests.faults.processes import TASKTREE

_LEVEL, _DOUBLE = ("≥", 1), ("≥", 2)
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
