"""The agent's log, when whoever reads it has stopped."""

import contextlib
import logging
import os
import re
from concurrent.futures import ThreadPoolExecutor

from tasktree.host import log
from tests.insight.conftest import simulate  # noqa: F401 (a fixture)


def full_pipe():
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writing, b"\n" * 4096)
    os.set_blocking(writing, True)
    return open(reading), open(writing, "w")


def test_jobs_go_on_and_lines_beyond_a_limit_are_only_counted(site, simulate, monkeypatch):  # noqa: F811
    logger = logging.getLogger("tasktree")
    monkeypatch.setattr(logger, "propagate", logger.propagate)
    monkeypatch.setattr(logger, "level", logger.level)
    monkeypatch.setattr(log, "_MOST_WAITING", 5)
    site.schedule("Often", "* * * * *")
    world = simulate(1_800_000_001)
    reading, writing = full_pipe()
    with reading, ThreadPoolExecutor(1) as reader, writing, log.logging_to(writing.fileno()):
        world.start()
        world.run_to(world.now + 20 * 60 + 30)
        assert [job.outcome for job in world.records()] == ["succeeded"] * 20
        for _ in range(1000):
            logger.info("One more.")
        text = reader.submit(reading.read)
    lines = text.result().strip().splitlines()
    # Five may wait, and the thread may have taken as many before it stalled. An event can have a few lines.
    assert len(lines) < 20
    assert sum(map(int, re.findall(r"(\d+) lines were not read in time", text.result()))) >= 1000
