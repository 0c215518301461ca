"""Commands that misbehave, and commands that fail without end."""

import contextlib
import time

from tasktree import JobManager, JobOptions
from tests.faults import processes
from tests.faults.processes import wait_for

_LEAK = 100
_MOST_FOR_A_WORKER = 450
_MOST_GROWTH_IN_A_FLOOD = 60
_MOST_GROWTH = 10
"""All in MB."""
_FILES_OF_A_WORKER = 5


def misbehaving(rig):
    """Commands that flood their output, leak memory, leave children, ignore SIGTERM and hang on import."""
    rig.prepare()
    rig.start()
    agent = rig.agents["a"].pid
    sizes = [processes.megabytes(agent)]
    rounds = rig.pick(3, 1)
    orders = [
        ("commands", "ignore_sigterm", [], 2, "timed_out"),
        ("hangs_on_import", "run", [], 1, "timed_out"),
        ("commands", "flood", [rig.pick(500, 100)], None, "succeeded"),
        ("commands", "leave_children", [], None, "succeeded"),
        *[("commands", "leak", [_LEAK], None, "succeeded")] * 6,
    ] * rounds

    def all_ended():
        sizes.append(processes.megabytes(agent))
        return all(job.status.outcome for job, _ in started)

    with JobManager(rig.settings()) as jobs:
        started = [
            (
                jobs.start(
                    JobOptions(method, "misbehaving", None, module, method, arguments, timeout=timeout)
                ),
                outcome,
            )
            for module, method, arguments, timeout, outcome in orders
        ]
        wait_for(all_ended, "the misbehaving jobs to end", 180, every=0.1)
        for job, outcome in started:
            found = job.status.outcome
            rig.expect(found == outcome, f"harmed: {job.name} is {found}, and should be {outcome}")
    rig.caused["misbehaving jobs"] = len(started)
    growth = max(sizes) - sizes[0]
    rig.expect(growth < _MOST_GROWTH_IN_A_FLOOD, f"bloated: the agent grew by {growth:.0f} MB")
    rig.await_progress("the misbehaving jobs")
    left = {note["pid"] for note in rig.noted("child")} & set(rig.family())
    rig.expect(not left, f"stray: the processes {sorted(left)} outlive their jobs")
    for worker in processes.workers(agent):
        with contextlib.suppress(OSError):
            size = processes.megabytes(worker)
            rig.expect(size < _MOST_FOR_A_WORKER, f"bloated: a worker still holds {size:.0f} MB")


def failing(rig):
    """A great many failing jobs, with the agent's memory and open files flat."""
    count = rig.pick(20_000, 400)
    rig.prepare()
    # Each failure costs a new worker. With many more schedules, one round of them outlasts the rig's patience.
    for number in range(100):
        rig.schedule(f"fails-{number}", Raises="yes")
    rig.start()
    agent = rig.agents["a"].pid
    samples, seen, failed, moved = [], 0, 0, time.monotonic()
    while failed < count:
        time.sleep(0.25)
        notes = rig.notes()
        if more := sum(note["what"] == "begin" and note["name"].startswith("fails") for note in notes[seen:]):
            failed, moved = failed + more, time.monotonic()
        elif time.monotonic() - moved > 60:
            raise TimeoutError(f"nothing ran after {failed:,} failures")
        seen = len(notes)
        files = processes.open_files(agent) - _FILES_OF_A_WORKER * len(processes.workers(agent))
        samples.append((processes.megabytes(agent), files))
    # The first fifth is left for caches to fill.
    (size_before, files_before), (size, files) = (
        map(max, zip(*part, strict=True)) for part in (samples[: len(samples) // 5 + 1], samples)
    )
    rig.caused["failing jobs"] = failed
    rig.remark = f"agent {size_before:.0f} to {size:.0f} MB, {files_before} to {files} open files"
    rig.expect(
        size - size_before < _MOST_GROWTH and files - files_before < 10 * _FILES_OF_A_WORKER,
        f"bloated: {rig.remark}",
    )
