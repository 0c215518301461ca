"""No text of one job or schedule can fail a commit that others share."""

import os
import random

from tasktree import JobManager, JobOptions, WorkQueue

ODD = "Ł \0 \udcff \ud800 😀"
CODE = f"""
ODD = {ODD!a}

def Odd(schedule=None):
    job = current_job()
    job.message(ODD)
    job.progress(2**70, 2**70)
    os.write(1, b"\\0\\xff")
    if schedule:
        schedule.properties[ODD] = ODD
    return {{ODD: ODD}}

def Raises():
    raise ValueError(ODD)

def Consume(work_item):
    raise ValueError(ODD)
"""


def test_odd_text_anywhere_leaves_other_jobs_alone(site, location):
    if isinstance(location.address, str):
        site.config(store=location.address)
    site.code(CODE)
    site.task("Odd")
    site.task("Raises")
    site.task("Consume", Work_item_type="odd")
    site.schedule("Plain")
    site.schedule(os.fsdecode(b"Bl\xe5"), "2h")
    chance = random.Random(1)  # PostgreSQL compresses what it indexes, and takes about 2,700 bytes of that.
    site.schedule("LongMutex", "3h", Mutex=chance.randbytes(3000).hex())
    site.schedule("/".join(chance.randbytes(120).hex() for _ in range(14)), "5h")
    site.schedule("NulMutex", "6h", Mutex="a\0b")
    with JobManager(site.config_file) as jobs, WorkQueue(site.config_file) as queue:
        queue.add("odd", ODD, key=ODD)
        jobs.start(JobOptions(ODD, type="site_code", method="Odd", category=ODD, mutex=ODD))
    for _ in range(2):
        assert "cannot be used" not in site.once(code=None).stderr
    outcomes = {job["name"]: job["outcome"] for job in site.history()}
    assert [outcomes[name] for name in ("Plain", "Raises")] == ["succeeded", "failed"]
    assert outcomes["Odd"] == outcomes["Ł \\x00 \\udcff \\ud800 😀"] == "succeeded"
    assert sorted(len(note["what"]) for note in site.notes()) == [len("Plain"), 240]
